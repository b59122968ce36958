#pragma once
// Settles where the axis is, how it leans and which way it turned.

#include "voxelmill/jobs/recon/recon.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"

namespace voxelmill {

/// Between the places of a binned detector and those of the detector itself.
inline double binned_place(double place, int factor) { return (place + 0.5) / factor - 0.5; }
inline double unbinned_place(double place, int factor) { return (place + 0.5) * factor - 0.5; }

/// What is left to do to the cleaned views once the axis is known.
struct AxisCorrection {
  tomo::Misplacement misplacement;
  int stripe_radius = 0;
  bool keeps_rings = true;

  /// The sinogram to reconstruct from: without stripes, and with its axis upright, at rest and at `center`.
  StagePtr apply(StagePtr cleaned, double center) const;
};

/// Completes the geometry of `sinograms`.
AxisCorrection settle_axis(const ScanCorrection::Sinograms& sinograms, Geometry& geometry, const ScanGeometry& given,
                           const ReconOptions& options, const Execution& execution, Report& report);

}  // namespace voxelmill
