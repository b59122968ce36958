#pragma once

#include "voxelmill/tomo/iterative/iterative.hpp"

namespace voxelmill {

struct CglsOptions {
  GridOptions grid;
  int iterations = 20;
  IterationOptions iteration;

  void describe(OptionList& list);
};

/// Conjugate gradients on the normal equations: minimises ‖sinogram − project(x)‖, without bounds. On noisy data, the
/// number of iterations is the regulariser.
StagePtr cgls(const StagePtr& sinogram, const Geometry& geometry, const CglsOptions& options = {});
Image cgls(const Image& sinogram, const Geometry& geometry, const CglsOptions& options = {},
           const Execution& execution = {});

}  // namespace voxelmill
