#pragma once

#include <array>
#include <cstdint>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

struct Keypoint {
  float x;      ///< Column; pixel centres are whole numbers.
  float y;      ///< Row.
  float scale;  ///< The Gaussian sigma at which it was found, in pixels.
  float angle;  ///< The direction of rising values, in degrees from x towards y, in [0, 360).
  /// 4x4 cells by 8 directions, with rows of cells across the angle.
  std::array<uint8_t, 128> desc;
};
static_assert(sizeof(Keypoint) == 144);

/// Keypoint records, on the host or on a device, as a contiguous uint8 array of shape (n, 144).
struct Keypoints {
  Array records;

  int64_t size() const { return records ? records.shape(0) : 0; }
  /// For keypoints on the host.
  const Keypoint& operator[](int64_t index) const { return records.data<Keypoint>()[index]; }
};

}  // namespace voxelmill
