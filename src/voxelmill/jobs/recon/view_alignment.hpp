#pragma once
// Finds how far each view has moved.

#include "voxelmill/jobs/recon/reprojection.hpp"

namespace voxelmill {

/// Adds to `misplacement` the shifts under which each view best matches the projection of the others, from coarse
/// views to ones of up to 512 bins. With `finds_lean`, it finds the angle of the axis too. What would only move the
/// whole sample is left out. `grid` holds all that the rays cross.
void align_views(const ScanCorrection::Sinograms& sinograms, const Geometry& geometry, const GridOptions& grid,
                 bool finds_lean, tomo::Misplacement& misplacement, const Execution& execution, Report& report);

}  // namespace voxelmill
