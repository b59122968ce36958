#pragma once

#include "voxelmill/align/stack/align.hpp"

namespace voxelmill {

/// Sets an alignment's origin and canvas shape from its frames. Cropping gives a rectangle that every frame covers, and
/// expanding the smallest that holds them all.
void fit_canvas(Alignment& alignment, Canvas canvas);

}  // namespace voxelmill
