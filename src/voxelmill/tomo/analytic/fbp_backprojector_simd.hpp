#pragma once

#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

struct FbpPass {
  Lattice lattice;  ///< Its bins are the span's.
  const float* views;
  const float* filtered;  ///< (views, rows, bins); for a cone, (views, bins, rows).
  float* volume;
};

void fbp_slices_on_cpu(const FbpPass& pass);
void fbp_cone_on_cpu(const FbpPass& pass);

}  // namespace voxelmill::tomo
