#pragma once

#include <cstdint>

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// Where output voxels lie in raw data. Output indices are (z, u), with u along the skewed axis; raw ones are (plane,
/// row), with rows along that axis. Positions are in fixed point, so that they are sums of integers and the same in any
/// tile. scan_map.kernel has the same struct and rule.
struct ScanMap {
  static constexpr int kFractionBits = 40;
  static constexpr int64_t kOne = int64_t{1} << kFractionBits;

  int64_t plane = 0, plane_per_z = 0, plane_per_u = 0;
  int64_t row = 0, row_per_z = 0, row_per_u = 0;
  float shift = 0;  ///< The foot of the perpendicular moves this many rows back from one plane to the next.
  float fill = 0;

  /// The two planes around a voxel, `plane` and the next, and in each the row before the foot.
  struct Taps {
    int64_t plane;
    float plane_weight;
    int64_t rows[2];
    float row_weights[2];
  };

  static int64_t whole(int64_t position) { return position >> kFractionBits; }
  static float fraction(int64_t position) {
    return static_cast<float>((position >> (kFractionBits - 24)) & 0xffffff) * 0x1p-24F;
  }
  /// The same map with (z, u) and (plane, row) counted from other origins.
  ScanMap moved(int64_t z, int64_t u, int64_t first_plane = 0, int64_t first_row = 0) const {
    ScanMap map = *this;
    map.plane += z * plane_per_z + u * plane_per_u - first_plane * kOne;
    map.row += z * row_per_z + u * row_per_u - first_row * kOne;
    return map;
  }
  Taps taps(int64_t z, int64_t u) const;

  struct Range {
    int64_t first, last;
  };
  /// The planes and rows that `depth` by `length` voxels from the origin read, whether they exist or not.
  Range planes(int64_t depth, int64_t length, bool rotate) const;
  Range rows(int64_t depth, int64_t length, bool rotate) const;
};

/// The place of a volume's first voxel, as stream/rounding.hpp means it, and what a step along each axis adds.
/// deskew.kernel has the same struct.
struct VoxelPlaces {
  uint32_t first = 0, per_z = 0, per_y = 0, per_x = 1;

  int64_t at(int64_t z, int64_t y, int64_t x) const { return first + z * per_z + y * per_y + x * per_x; }
};

/// Resamples one volume. Both arrays are contiguous, on the queue's device, and of one native type.
struct ScanJob {
  ScanMap map;
  bool rotate = false;
  bool along_x = false;
  Array in, out;
  VoxelPlaces places;
};

void resample_scan_on_cpu(const ScanJob& job);
void resample_scan_on_gpu(Queue& queue, const ScanJob& job);
/// Whether resample_scan_on_gpu makes transposed copies of a job's arrays.
bool scan_is_transposed(const ScanMap& map, bool rotate, bool along_x);

}  // namespace voxelmill
