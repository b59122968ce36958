#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// Rows [first, end) of the median of one frame, for a radius of 1 or 2.
void median_rows(const Array& in, const Array& out, int radius, int64_t first, int64_t end);

}  // namespace voxelmill
