#pragma once
// From a sinogram to the grid that was asked for, whatever else its rays cross.

#include "voxelmill/jobs/recon/recon.hpp"

namespace voxelmill {

/// The truncation of the edges that bound the field of view. One that the axis of an offset detector lies near does
/// not.
double truncation_at_field(const Geometry& circle, const ScanCorrection::Sinograms& about);

/// `grid`, grown on all sides to hold what the rays cross within the sample, or to `solve_size` if that is given.
GridOptions solving_grid(const Layout& sinogram, const Geometry& geometry, const GridOptions& grid,
                         const ScanCorrection::Sinograms& about, const Shape& solve_size);

/// An iterative method must explain all that the rays cross, so it solves on a grid that holds that, which is then
/// cropped: the field of view, a sample that is wider than the detector, and the slices that a cone's outer rows pass
/// through. For an analytic method, a cone's rows are averaged over the height of a coarse voxel.
Outcome solved_on(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                  const ScanCorrection::Sinograms& about, const ReconOptions& options, const Execution& execution);

}  // namespace voxelmill
