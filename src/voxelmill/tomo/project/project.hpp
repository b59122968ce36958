#pragma once

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

struct ProjectOptions {
  double pixel_size = 1;

  void describe(OptionList& list);
};

/// The line integrals of (y, x) as (views, bins), or of (z, y, x) as (views, rows, bins), in float32. The model is
/// Joseph's, interpolated in software; projector.hpp describes it.
StagePtr project(const StagePtr& image, const Geometry& geometry, const ProjectOptions& options = {});
Image project(const Image& image, const Geometry& geometry, const ProjectOptions& options = {},
              const Execution& execution = {});

/// The transpose of project, to float32 rounding. It is no reconstruction: see fbp.
StagePtr backproject(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid = {});
Image backproject(const Image& sinogram, const Geometry& geometry, const GridOptions& grid = {},
                  const Execution& execution = {});

}  // namespace voxelmill
