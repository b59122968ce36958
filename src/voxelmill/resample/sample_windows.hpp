#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Up to five windows of an image whose last axes are (y, x), from which to measure it: the middle and each quarter, at
/// different places along the other axes. They are float32 host arrays of (depth, y, x), at most 512 on a side, with
/// planes from the third last axis.
std::vector<Array> sample_windows(Stage& image, int64_t depth, const Execution& execution);
/// The same for a stage that is prepared on `queue`.
std::vector<Array> sample_windows(Queue& queue, const Stage& image, int64_t depth);

}  // namespace voxelmill
