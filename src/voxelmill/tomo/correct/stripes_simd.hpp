#pragma once

#include <cstdint>

namespace voxelmill::tomo {

/// Fills (knots, bins) with the values at ranks (k + 1/2) · views / knots of each column of a sinogram, whose views lie
/// `pitch` floats apart.
void column_quantiles(const float* sinogram, float* quantiles, int64_t views, int64_t bins, int64_t pitch,
                      int64_t knots);

}  // namespace voxelmill::tomo
