#include "voxelmill/lightsheet/scan_map.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill {
namespace {

ScanMap::Range range_of(int64_t origin, int64_t across_z, int64_t across_u, int64_t before, int64_t after) {
  return {ScanMap::whole(origin + std::min<int64_t>(across_z, 0) + std::min<int64_t>(across_u, 0)) - before,
          ScanMap::whole(origin + std::max<int64_t>(across_z, 0) + std::max<int64_t>(across_u, 0)) + after};
}

}  // namespace

ScanMap::Taps ScanMap::taps(int64_t z, int64_t u) const {
  const ScanMap at = moved(z, u);
  Taps result{whole(at.plane), fraction(at.plane)};
  for (int side = 0; side < 2; ++side) {
    const float foot = fraction(at.row) + (result.plane_weight - static_cast<float>(side)) * shift;
    const float before = std::floor(foot);
    result.rows[side] = whole(at.row) + static_cast<int64_t>(before);
    result.row_weights[side] = foot - before;
  }
  return result;
}

ScanMap::Range ScanMap::planes(int64_t depth, int64_t length, bool rotate) const {
  return range_of(plane, (depth - 1) * plane_per_z, (length - 1) * plane_per_u, 0, rotate ? 1 : 0);
}

ScanMap::Range ScanMap::rows(int64_t depth, int64_t length, bool rotate) const {
  // The margin covers a foot that rounds up to the next row.
  const auto reach = rotate ? static_cast<int64_t>(std::ceil(std::abs(shift) * 1.001 + 0.001)) : 0;
  return range_of(row, (depth - 1) * row_per_z, (length - 1) * row_per_u, reach, reach + 1);
}

}  // namespace voxelmill
