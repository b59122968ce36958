#pragma once
// The projectors on the CPU, where a pack is one slice. projector.hpp and lattice.kernel explain the fields.

#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

struct RayPass {
  Lattice lattice;
  const float *views, *norms;
  int first_view, view_count;
  const float* image;
  const float* turned;  ///< The slices with y and x swapped. Null if no ray steps through columns, and for a cone.
  float* sinogram;
  const float* data;
  float* misfit;
  bool per_length;
};

struct PixelPass {
  Lattice lattice;
  const float *views, *norms;
  int first_view, view_count;
  const float* sinogram;
  float* image;
  uint8_t* masks;
  PixelRule rule;
};

void project_slices_on_cpu(const RayPass& pass, int64_t slices);
void backproject_slices_on_cpu(const PixelPass& pass, int64_t slices);
void project_cone_on_cpu(const RayPass& pass);
void backproject_cone_on_cpu(const PixelPass& pass);

}  // namespace voxelmill::tomo
