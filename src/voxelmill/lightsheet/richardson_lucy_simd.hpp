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

/// What else changes an estimate. Either pointer may be null.
struct RowExtras {
  /// The blurred mask of measured voxels, by which each update is divided (Bertero and Boccacci 2005).
  const float* coverage;
  /// The last estimate before it was carried on. Its ratio to the new one, less 1, is added with the share `momentum`.
  float* previous;
  float momentum;
};

/// Leaves in `row` what is to be convolved next.
void update_row(RowUpdate update, float* row, const float* data, float* estimate, int64_t count, float least_share,
                const RowExtras& extras);

}  // namespace voxelmill
