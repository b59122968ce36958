#pragma once

#include <cstdint>

namespace voxelmill {

/// Moves averages, whose first has this place, so that rounding them to the nearest follows rounding.hpp.
void dither_row(const float* from, float* to, int64_t count, int64_t place);

}  // namespace voxelmill
