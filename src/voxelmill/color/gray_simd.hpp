#pragma once

#include "voxelmill/core/dtype.hpp"

namespace voxelmill {

/// The weighted sums of the first three of `samples` (3 or 4) interleaved values, for `count` pixels of a native type.
/// With `past_cache`, the result is too large to stay in the cache, and may be written around it.
void gray_run(const void* in, void* out, DType type, int samples, const float* weights, int64_t count, bool past_cache);

}  // namespace voxelmill
