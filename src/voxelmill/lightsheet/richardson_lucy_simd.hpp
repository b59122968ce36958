#pragma once

#include <cstdint>

namespace voxelmill {

/// What becomes of a row between two convolutions. The numbers are those of richardson_lucy.kernel.
enum class RowUpdate {
  kData = 0,           ///< The data takes its place.
  kFirstEstimate = 1,  ///< It becomes the estimate.
  kRatio = 2,          ///< The data is divided by it, or by `least_share` of the data if that is more.
  kEstimate = 3,       ///< It multiplies the estimate.
};

/// Leaves in `row` what is to be convolved next.
void update_row(RowUpdate update, float* row, const float* data, float* estimate, int64_t count, float least_share);

}  // namespace voxelmill
