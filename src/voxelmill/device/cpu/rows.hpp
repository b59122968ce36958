#pragma once

#include <algorithm>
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

/// Positions [first, first + count) of a line of `length`, with the edge position repeated outside it. A position has
/// `inner` values, and `read(first_value, values, to)` gives a run of the line's values.
template <class Read>
void read_clamped(int64_t length, int64_t inner, int64_t first, float* to, int64_t count, const Read& read) {
  const int64_t from = std::clamp<int64_t>(first, 0, length - 1), before = std::clamp<int64_t>(-first, 0, count - 1);
  const int64_t end = before + std::min(count - before, length - from);
  read(from * inner, (end - before) * inner, to + before * inner);
  for (int64_t s = 0; s < inner; ++s) {
    const float left = to[before * inner + s], right = to[(end - 1) * inner + s];
    for (int64_t i = 0; i < before; ++i) to[i * inner + s] = left;
    for (int64_t i = end; i < count; ++i) to[i * inner + s] = right;
  }
}

}  // namespace voxelmill
