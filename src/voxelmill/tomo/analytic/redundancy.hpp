#pragma once

#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill::tomo {

/// Weights under which each line through the sample counts once: a ray has views[v] · bins[b] · rays[v, b].
///
/// A view counts for the arc that is nearest to it. Over a full turn, lines are seen twice: they count half, and if the
/// axis is off centre, they fade out towards the nearer edge of the detector and in at its mirror image. A shorter scan
/// with a fan has Parker's weights (Med. Phys. 9, 1982), widened to the whole arc. An arc under half a turn is scaled
/// up to that, which keeps the mean value.
struct Redundancy {
  explicit Redundancy(const Geometry& geometry);
  /// Where no line is seen twice, or that is dealt with later.
  Redundancy(std::vector<float> view_weights, int bin_count) : views(std::move(view_weights)), bins(bin_count, 1) {}

  std::vector<float> views;  ///< In radians.
  std::vector<float> bins;
  std::vector<float> rays;  ///< Empty if all are 1.
};

}  // namespace voxelmill::tomo
