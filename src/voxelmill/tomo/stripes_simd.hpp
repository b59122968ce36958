#pragma once

#include <cstdint>

namespace voxelmill::tomo {

constexpr int kLargestStripeRadius = 32;

/// The sorting filter of stripes.hpp, on one sinogram whose views lie `pitch` floats apart in both arrays.
void equalise_columns(const float* in, float* out, int64_t views, int64_t bins, int64_t pitch, int radius);

}  // namespace voxelmill::tomo
