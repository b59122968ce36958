#pragma once

#include <deque>

#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/align/stack/series.hpp"

namespace voxelmill {

/// The transforms of a series, each measured once, when it is first needed.
class Tracker {
 public:
  Tracker(const StagePtr& input, const AlignOptions& options);

  const Series& series() const { return series_; }
  /// Whether a frame's transform needs only that frame and the reference.
  bool is_independent() const { return options_.reference != "previous" && options_.reference != "mean"; }
  Cost cost_of_one() const;

  /// Makes the corrections and the reference on the queue's device. Later calls do nothing.
  void prepare(Queue& queue, const Execution& execution);
  /// Measures every frame that is not yet known, several at a time.
  void measure_all(const Execution& execution);
  /// A frame's result, mended from its neighbours if it is not ok. Pass the frame if it is at hand. Safe from any
  /// thread.
  Registration result(Queue& queue, int64_t index, const Array& frame = {});
  Queue& queue() const { return *queue_; }
  bool is_prepared() const { return queue_ != nullptr; }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Registration> found;
  };

  Array corrected(Queue& queue, int64_t index, const Array& frame = {}) const;
  const Registration& measured(Queue& queue, int64_t index, const Array& frame = {});
  void for_each_frame(const Execution& execution, const std::function<void(Queue&, int64_t)>& body) const;
  void use_reference(const Array& frame);
  void follow_previous(const Execution& execution);
  void iterate_mean(const Execution& execution);

  AlignOptions options_;
  Series series_;
  int64_t anchor_ = 0;  // The frame that is the reference, or -1.
  Queue* queue_ = nullptr;
  Correction correction_;
  Correction pattern_;
  std::optional<Reference> reference_;
  std::deque<Slot> slots_;
  bool all_measured_ = false;
};

}  // namespace voxelmill
