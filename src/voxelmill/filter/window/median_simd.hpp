#pragma once

#include <span>

#include "voxelmill/core/array.hpp"
#include "voxelmill/filter/window/selection.hpp"

namespace voxelmill {

/// Rows [first, end) of the median of one frame, for a radius of 1 or 2.
void median_rows(const Array& in, const Array& out, int radius, int64_t first, int64_t end);
/// The medians of `count` windows, each `side` wide, across `rows` lines that lie `pitch` apart and hold no NaN.
/// `lines` and `medians` are padded by kMostLanes.
void median_by_exchanges(std::span<const Exchange> exchanges, const float* lines, int64_t rows, int64_t pitch,
                         int64_t side, float* medians, int64_t count);

}  // namespace voxelmill
