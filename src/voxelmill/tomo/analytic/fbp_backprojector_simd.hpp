#pragma once

#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

struct SmearPass {
  Lattice lattice;  ///< Its bins are the span's.
  const float* views;
  const float* filtered;  ///< (views, rows, bins); for a cone, (views, bins, rows).
  float* volume;
};

void smear_slices_on_cpu(const SmearPass& pass);
void smear_cone_on_cpu(const SmearPass& pass);

}  // namespace voxelmill::tomo
