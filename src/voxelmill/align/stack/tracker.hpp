#pragma once

#include <deque>

#include "voxelmill/align/stack/routine.hpp"
#include "voxelmill/align/stack/survey.hpp"

namespace voxelmill {

/// The transforms of a series, each measured once, when it is first needed.
class Tracker {
 public:
  Tracker(const StagePtr& input, const AlignOptions& options);

  const Series& series() const { return series_; }
  /// The letter of the aligned axis.
  char axis() const { return axis_; }
  /// Whether a frame's transform needs only that frame and the reference. Before `prepare`: whether it may.
  bool is_independent() const;
  Cost cost_of_one() const { return cost_of_registering(series_); }

  /// Surveys the stack, and makes the corrections and the reference on the queue's device. Later calls do nothing.
  void prepare(Queue& queue, const Execution& execution);
  /// Measures every frame that is not yet known, several at a time. Frames that are not independent need this.
  void measure_all(const Execution& execution);
  /// Measures `count` frames from `first` in batches, if they can be. Pass them as (n, y, x) if they are at hand.
  /// Safe from any thread.
  void measure_together(Queue& queue, int64_t first, int64_t count, const Array& at_hand = {});
  /// A frame's result, mended from its neighbours if it is not ok. Pass the frame if it is at hand. Safe from any
  /// thread.
  Registration result(Queue& queue, int64_t index, const Array& frame = {});
  /// Once all frames are measured.
  AlignChoices choices() const;
  Queue& queue() const { return survey().trial.frames.queue(); }
  bool is_prepared() const { return survey_ != nullptr; }
  const Survey& survey() const { return *survey_; }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Finding> found;
  };

  const Finding& measured(Queue& queue, int64_t index, const Array& frame = {});
  Finding with_doubts(Finding found) const;

  AlignOptions options_;
  Series series_;
  char axis_;
  int64_t anchor_ = 0;  // The frame that the options name, or -1.
  std::unique_ptr<Survey> survey_;
  std::optional<Routine> routine_;
  std::deque<Slot> slots_;
  bool all_measured_ = false;
};

}  // namespace voxelmill
