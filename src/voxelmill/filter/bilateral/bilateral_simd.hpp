#pragma once

#include <algorithm>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// A weight is 2^-((distance · space_scale)² + (difference · range_scale)²).
struct BilateralWindow {
  int radius;
  int radius_z;
  float space_scale;
  float range_scale;
  int64_t place = 0;  ///< Of the first result; see stream/rounding.hpp.

  /// Always finite.
  float space_exponent(int squared_distance) const {
    return std::max(-space_scale * space_scale * static_cast<float>(squared_distance), -1e30F);
  }
};

// Both take contiguous arrays of shape (n, z, y, x, samples).

/// One sample, in 2D. `block` is (plane, y, x). Each pair of pixels is weighed once, for both.
void bilateral_block(const Array& in, const Array& out, const BilateralWindow& window, const Box& block);
/// Any number of samples, in 2D or 3D. `row` counts through all planes.
void bilateral_row(const Array& in, const Array& out, const BilateralWindow& window, int64_t row);

}  // namespace voxelmill
