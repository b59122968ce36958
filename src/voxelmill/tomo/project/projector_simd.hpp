#pragma once
// The projectors on the CPU, where a pack is one slice. projector.hpp and lattice.kernel explain the fields.

#include <algorithm>
#include <cmath>

#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

/// One pixel's place in a view. As in joseph.kernel.
struct Landing {
  Landing(const float* view, float x, float y, const Lattice& lattice)
      : v(view), along(v[0] * x + v[1] * y), depth(v[2] * x + (v[3] * y + 1)), g(lattice) {}
  float major(float s) const { return std::max(std::abs(v[0] - s * v[2]), std::abs(v[1] - s * v[3])); }
  float width(float s) const { return static_cast<float>(g.spread) * major(s); }
  float falls() const { return along / depth; }
  float reach() const {
    return g.reach * major(falls()) / (depth - g.reach * std::max(std::abs(v[2]), std::abs(v[3])));
  }
  float weight(float s) const {
    const float sharpness = 1 / width(s), distance = std::abs(along - s * depth) * sharpness;
    return std::clamp(0.5F + (0.5F - distance) * g.steepness, 0.0F, 1.0F) * sharpness;
  }

  const float* v;
  float along, depth;
  const Lattice& g;
};

struct RayPass {
  Lattice lattice;
  const float *views, *norms;
  int first_view, view_count;
  const float* image;
  const float*
      turned;  ///< The slices with y and x swapped. Null if no ray steps through columns, or if rays cross slices.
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
/// For rays that cross slices, whose views are those of views.kernel. They take no norms.
void project_upright_on_cpu(const RayPass& pass);
void backproject_upright_on_cpu(const PixelPass& pass);
void project_oblique_on_cpu(const RayPass& pass);
void backproject_oblique_on_cpu(const PixelPass& pass);

}  // namespace voxelmill::tomo
