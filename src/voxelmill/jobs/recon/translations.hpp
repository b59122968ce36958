#pragma once

#include "voxelmill/core/report.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {

/// By how many bins and rows the sample moved in each view, from the translations in the sinogram's scan.
///
/// Facilities differ in which way their stages count. Unless `signs` gives it, across and then up, the way is the one
/// under which neighbouring views fit best, which may also be none. Where the steps are too small to tell, up is
/// towards row 0, and a drift across of over two bins is refused. A rise of over half the detector goes into
/// `trajectory`.
tomo::Misplacement translations_of(const StagePtr& sinogram, const Geometry& geometry, const std::vector<double>& signs,
                                   tomo::Trajectory& trajectory, const Execution& execution, Report& report);

}  // namespace voxelmill
