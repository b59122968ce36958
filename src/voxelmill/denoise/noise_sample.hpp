#pragma once
// Blocks of an image from which its noise is measured.

#include <array>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

struct NoiseBlock {
  float mean;
  /// The squares of the 8×8 cosine transform. Across four planes, they are of the two highest frequencies in depth,
  /// which hold next to no signal.
  std::array<float, 64> energies;
  /// Across four planes: the mean energy of the fine detail at each frequency in depth.
  std::array<float, 4> depth_energies;
  float third_cumulant;
  /// The share of its pixels that have the sample's lowest value, and so may be clipped.
  float lowest_share;
};

/// Whether a coefficient of the 8×8 transform is of fine detail, of which a sample has least.
constexpr bool is_fine_detail(int coefficient) { return coefficient / 8 + coefficient % 8 >= 7; }

/// A few thousand blocks from the windows of sample_windows, which have one plane or four, of at least 8×8. Blocks that
/// are constant, saturated or not finite are left out. There are none if the image is made of even areas, as a mask is.
std::vector<NoiseBlock> noise_blocks(const std::vector<Array>& windows);

}  // namespace voxelmill
