#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

// Rows [first, end) of the kernels of the same names in pyramid.kernel.
void despike_rows(const Array& frame, const float* range, bool rescale, const Array& out, int64_t first, int64_t end);
void halve_rows(const Array& frame, const Array& out, int64_t first, int64_t end);

}  // namespace voxelmill
