#pragma once
// Which way a helix winds and a laminography leans, which opposite views cannot tell.

#include "voxelmill/jobs/recon/recon.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {

/// Negates the rise and the slant of `trajectory`, or the angles of a cone's `circle`, or both, if coarse views then
/// match each other's projections clearly better. Gives whether the angles were negated. Throws if they match far
/// better under another pitch, or under the complement of the slant.
bool settle_handedness(const ScanCorrection::Sinograms& sinograms, const tomo::Misplacement& misplacement,
                       const GridOptions& grid, Geometry& circle, tomo::Trajectory& trajectory,
                       const Execution& execution, Report& report);

}  // namespace voxelmill
