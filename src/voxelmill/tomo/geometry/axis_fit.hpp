#pragma once

#include "voxelmill/tomo/geometry/center.hpp"

namespace voxelmill::tomo {

struct AxisFit {
  Center found;
  /// Whether opposite rays agree clearly better with every angle negated. The centre is then that of those angles.
  bool is_reversed = false;
  /// The correlation of the slopes of opposite rays, for the direction that was taken and for the other, if tried.
  double agreement = 0, other_agreement = 0;
};

/// As find_center, without its warning. With `tries_reverse`, a fan or cone may have turned against its angles.
AxisFit fit_axis(const StagePtr& sinogram, const Geometry& geometry, bool tries_reverse, const Execution& execution);
void warn_if_doubtful(const Center& found);

/// For the vector beam `helix`, which rises from `circle` or falls by as much: from opposite rays at nine heights.
Center center_of_helix(const StagePtr& sinogram, const Geometry& circle, const Geometry& helix,
                       const Execution& execution);
/// For a laminography of a full turn: the mirror of the mean view, which is taken from 360 at most.
Center center_of_turn(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution);

/// For a parallel beam whose sample stays within the detector: the constant of the sinusoid that its centre of mass
/// follows. None if there is no mass.
std::optional<double> center_by_mass(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution);

}  // namespace voxelmill::tomo
