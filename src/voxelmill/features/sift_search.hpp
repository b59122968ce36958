#pragma once

#include "voxelmill/features/scale_space.hpp"

namespace voxelmill {

/// Maps `low` to 0 and `high` to 1, within ±1000. What is not finite becomes 0.5.
void scale_to_unit(float* values, int64_t count, float low, float high);
/// 2 · `width` samples of the line a quarter of the way from `row` to `other`, a quarter pixel to either side of each.
void double_row(const float* row, const float* other, int64_t width, float* out);
/// The samples in rows [first, end) of an octave that pass all 26 neighbours in the differences of its `levels`.
std::vector<Extremum> search_rows(const float* levels, const ScaleSpace& space, int octave, int first, int end);

}  // namespace voxelmill
