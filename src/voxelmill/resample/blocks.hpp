#pragma once
// The careful way to merge blocks that do not overlap: for long sums, and for values that float32 cannot hold.

#include "voxelmill/resample/axis_cpu.hpp"

namespace voxelmill {

/// The most values that a plain float32 sum takes before its drift could show in a 16-bit result.
inline constexpr int64_t kLongestPlainSum = 64;

/// A pass whose table has a `divisor`. `in` is of a native or a wide type. Minima and maxima keep it, exactly. Sums
/// are float32 or float64, and good to a few units in the last place at any length.
void merge_blocks(Queue& queue, const AxisTile& pass, const Array& in, const Array& out);

}  // namespace voxelmill
