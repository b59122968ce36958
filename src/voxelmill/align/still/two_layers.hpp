#pragma once

#include "voxelmill/align/still/thumbnails.hpp"

namespace voxelmill {

struct LayerShifts {
  std::vector<Point> shifts;  ///< For each thumbnail, in the frame's pixels, from any origin.
  std::vector<bool> fits;     ///< For each: whether it is accounted for about as well as the others.
  double explained = 0;       ///< The share of what varies, beyond noise, that they account for.
  /// The uncertainty of their common scale, as a share of it. Slight motion of strong detail changes the frames much as
  /// larger motion of faint detail does.
  double scale_doubt = 0;
};

/// Fits the thumbnails as the sum of a layer that stands still and one that shifts.
///
/// At each frequency the two layers have a closed form, which leaves the shifts to search for. They are started from
/// multiples of the `pinned` findings, and from the correlation of the frames less their mean.
LayerShifts fit_two_layers(const Thumbnails& thumbnails, const Findings& pinned);

}  // namespace voxelmill
