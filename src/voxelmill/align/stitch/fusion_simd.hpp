#pragma once
// The rows of fusion.kernel, for the CPU.

#include <cstdint>

#include "voxelmill/core/dtype.hpp"

namespace voxelmill::mosaic {

/// to[i] = Σ weights[k] · rows[k][i], for rows of a native type.
void mix_rows(const void* const* rows, const float* weights, int row_count, DType type, float* to, int64_t count);

struct TileRow {
  const float* values;
  /// The shading's two nearest rows, and the place between them. Null for none.
  const float *shading_above = nullptr, *shading_below = nullptr;
  float between = 0, dark = 0;
  /// A pixel's weight is the product of these.
  const float* column_weights;
  float row_weight;
  bool blends;
};

/// Adds a row to the means and weights so far. A weight under 0 marks a pixel that only NaN has covered.
void add_row(const TileRow& row, float* means, float* weights, int64_t count);
/// Gives pixels without weight their value.
void finish_row(float* means, const float* weights, float fill, int64_t count);

}  // namespace voxelmill::mosaic
