#pragma once

#include "voxelmill/core/dtype.hpp"

namespace voxelmill {

/// out[i] = Σ weights[|k|] · rows[radius + k][i] over |k| <= radius, stored as a native `type`. `place` is as in
/// stream/rounding.hpp.
void symmetric_sum(const float* const* rows, const float* weights, int radius, void* out, DType type, int64_t count,
                   int64_t place);

}  // namespace voxelmill
