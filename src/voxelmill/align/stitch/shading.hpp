#pragma once
// The unevenness that all tiles share: tile = dark + shading · scene.

#include "voxelmill/align/stitch/links.hpp"

namespace voxelmill::mosaic {

struct Shading {
  /// float32 (channels, rows, columns) on the host, with a mean of 1 in each channel; or none. Its corners are those of
  /// a tile, and it is interpolated linearly.
  Array field;
  /// The camera's offset in each channel.
  std::vector<double> dark;
};

/// From where two tiles show the same scene. The logarithm of the shading is a polynomial of degree 4, with a
/// preference for round shapes. A channel whose overlaps agree without it gets none. `dark` is estimated if it is
/// empty.
Shading estimate_shading(const Tiles& tiles, const Places& places, const std::vector<double>& dark);

/// Takes the shading out of pieces of the tiles that are not binned within the plane. Both must outlive the result.
Correction evening_out(const Tiles& tiles, const Shading& shading);

/// From an image of an even field, of any size, with one frame for all channels or one for each.
Shading shading_of_flat(const Image& flat, int channels, const std::vector<double>& dark);
/// The inverse of shading_of_flat, as float32.
Array flat_of(const Shading& shading);

}  // namespace voxelmill::mosaic
