#pragma once

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

struct Center {
  double center = 0;  ///< The bin onto which the axis projects.
  /// From 0 to 1. It is low if another place fits nearly as well, or if noise leaves this one loose by half a bin.
  double confidence = 0;
  /// How badly opposite views fit a mirror at bin 0, 0.5, 1 and so on: 0 is perfectly, and 1 is by chance.
  std::vector<double> mismatches;
};

/// A confidence below this is warned of.
constexpr double kDoubtfulCenter = 0.5;

/// Whether the scan has rays that are opposite, or within 12.5° of it, as find_center needs.
bool has_opposite_views(const Geometry& geometry);

/// Finds the axis as the mirror between opposite views of a sinogram of attenuation, by the correlation of their
/// slopes. Over half a turn, the views at both ends are extrapolated to meet, without any that do not follow on from
/// their neighbours, and the centre is then refined on up to 48 views. A fan is resorted into parallel rays
/// first. It searches the middle three quarters of the detector, or nearly all of it over a full turn. The rows of a
/// parallel beam or a fan all count, and those of a cone near its middle plane. Sharp steps that stay in one column are
/// not taken for the axis. Only the views that are needed are read.
Center find_center(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution = {});
/// For a parallel beam.
Center find_center(const Image& sinogram, const std::vector<double>& angles_deg, const Execution& execution = {});

}  // namespace voxelmill
