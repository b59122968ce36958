#pragma once
// Settles where the axis is, how it leans and which way it turned.

#include "voxelmill/jobs/recon/recon.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {

/// What is left to do to the cleaned views once the axis is known.
struct AxisCorrection {
  tomo::Misplacement misplacement;
  int stripe_radius = 0;
  bool keeps_rings = true;

  /// The sinogram to reconstruct from: without stripes, and with its axis upright, at rest and at `center`.
  StagePtr apply(StagePtr cleaned, double center) const;
};

/// Completes the circle and the trajectory of `sinograms`, which were kept of so many `recorded` views.
AxisCorrection settle_axis(const ScanCorrection::Sinograms& sinograms, int64_t recorded, Geometry& geometry,
                           tomo::Trajectory& trajectory, const ScanGeometry& given, const ReconOptions& options,
                           const Execution& execution, Report& report);

}  // namespace voxelmill
