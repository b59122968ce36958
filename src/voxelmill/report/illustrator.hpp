#pragma once
// The pictures that the page of every job has.

#include <optional>

#include "voxelmill/report/view.hpp"
#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

/// Samples a result from the tiles that are written, so nothing is computed twice.
class Illustrator {
 public:
  /// Reads the middle frame of `input` now, before the output can replace it. If that would take long beside the job,
  /// it reads only the frame's middle. `input` may be null.
  Illustrator(const StagePtr& input, const Outcome& outcome, const Execution& execution);

  /// Gets each tile of the result, from any thread.
  void add(const Box& box, const Array& tile) const;

  /// Before and after, a detail of a large frame, a stack's three sections, and a histogram. Frames that are
  /// alternatives get a slider.
  Report report() const;

  /// The input's middle frame alone, for a job that gives no image.
  static Report of_input(const StagePtr& input, const Execution& execution);

 private:
  Figure slider(const Levels& levels) const;

  Layout input_, result_;
  std::optional<View> before_, before_detail_, after_, after_detail_;
  std::vector<View> sections_;
  std::vector<std::pair<std::string, View>> frames_;
  std::optional<Sampler> everywhere_;
};

}  // namespace voxelmill
