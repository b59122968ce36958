#pragma once
// orbit_backprojector.kernel, which explains the arguments, for the CPU.

#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

#include "voxelmill/tomo/analytic/orbit_parts.kernel"

struct OrbitPass {
  Lattice lattice;
  HeldViews held;
  const float* filtered;
  float* volume;
  const float* views;  ///< For a helix, its turns.
  /// The rest is null or unused for a circle.
  const float* heights = nullptr;
  const int* near = nullptr;
  HelixShape helix{};
};

void fbp_orbit_on_cpu(const OrbitPass& pass);

}  // namespace voxelmill::tomo
