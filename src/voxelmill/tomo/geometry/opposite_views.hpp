#pragma once

#include "voxelmill/tomo/geometry/center.hpp"

namespace voxelmill::tomo {

using Projection = std::vector<float>;

/// Parallel projections half a turn apart, which are mirror images about the axis.
struct OppositeViews {
  std::vector<std::pair<Projection, Projection>> pairs;
  bool full_turn = false;
};

/// Builds them from a prepared sinogram. Each is the mean of a band of rows, with lone columns taken out by a median.
/// A fan is resorted, and its tilt undone, about the geometry's own centre.
OppositeViews opposite_views(Queue& queue, const Stage& sinogram, const Geometry& geometry);

}  // namespace voxelmill::tomo
