#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// The standard deviation of pixel-to-pixel noise, from the median response to the 3x3 mask of Immerkaer (1996), which
/// ramps and edges along the axes do not excite. It looks at the middle 512x512 of the first, middle and last frame,
/// and passes over flat areas, such as padding, and non-finite pixels. 0 if there is nothing else. `stage` is prepared,
/// and its last axes are (y, x) or (y, x, S).
double estimate_noise(Queue& queue, const Stage& stage);

}  // namespace voxelmill
