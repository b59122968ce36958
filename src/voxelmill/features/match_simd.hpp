#pragma once

#include "voxelmill/features/keypoints.hpp"

namespace voxelmill {

/// Distances are L1, or squared L2. Of equally near ones, `index` is the first.
struct Nearest {
  int64_t best = INT32_MAX;
  int64_t second = INT32_MAX;
  int index = -1;
};

constexpr int kNearestRows = 48;

/// Descriptors as floats, which hold their sums exactly, in blocks of 129 x 32: the last row has squared lengths.
Array descriptors_by_column(const Keypoints& keypoints);
/// The nearest two of `columns` for each of `count` keypoints, at most kNearestRows.
void find_nearest(const Keypoint* rows, int count, const Array& columns, int64_t column_count, bool l1,
                  Nearest* nearest);

}  // namespace voxelmill
