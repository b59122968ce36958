#pragma once

#include <cstdint>

#include "voxelmill/core/dtype.hpp"

namespace voxelmill {

/// The most floats in a vector on any instruction set. Pad row buffers by this much.
constexpr int kMostLanes = 16;

/// Converts `count` elements of a native type to float. With these two, a loop needs writing only for float.
void load_row(const void* from, DType type, float* to, int64_t count);
/// Converts floats to a native type: rounded to the nearest and saturated, with NaN as 0 in an integer type.
void store_row(const float* from, void* to, DType type, int64_t count);
/// Elements [first, first + count) of a row of `width`, with the edge value repeated outside it.
void load_row_clamped(const void* row, DType type, int64_t width, int64_t first, float* to, int64_t count);

}  // namespace voxelmill
