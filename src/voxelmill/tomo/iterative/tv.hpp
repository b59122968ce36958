#pragma once

#include "voxelmill/tomo/iterative/iterative.hpp"

namespace voxelmill {

struct TvOptions {
  GridOptions grid;
  int iterations = 100;
  std::optional<double> weight;
  Bounds bounds;
  IterationOptions iteration;

  void describe(OptionList& list);
};

/// Total variation, for few views and limited angles. With A the projector and b the sinogram, it minimises
///
///     Σ (b − A x)² / (2 c · A 1)  +  weight · m · Σ |∇x|
///
/// within the bounds. c is the largest of Aᵀ 1, and m = ‖b‖ / ‖A 1‖ is the mean attenuation, so that a weight means the
/// same in any unit. ∇ takes forward differences within a slice, and also across the slices of a cone. Without a
/// weight, it is the root of 0.003² + (0.07 · noise · √min(bins, 512) / views^0.35)², for the relative noise of each
/// problem. The method is FISTA with a dual step for the variation (Beck and Teboulle, IEEE Trans. Image Process. 18,
/// 2009).
StagePtr tv(const StagePtr& sinogram, const Geometry& geometry, const TvOptions& options = {});
Image tv(const Image& sinogram, const Geometry& geometry, const TvOptions& options = {},
         const Execution& execution = {});

}  // namespace voxelmill
