#pragma once

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

/// A geometry as the command takes it: from flags, from a TOML file with the same keys, and from the scan itself, in
/// that order of precedence.
struct ScanGeometry {
  GeometrySource geometry;
  std::string angles;
  std::vector<double> angles_deg;
  std::optional<double> arc;
  std::optional<bool> include_end;
  std::string angle_unit = "auto";
  std::string beam = "auto";
  std::optional<double> center, center_row, bin_size, source_axis, axis_detector, tilt_deg;
  std::string unit;
  Shape size;
  std::optional<double> pixel_size;
  std::optional<bool> mask;

  void describe(OptionList& list);
  /// With whatever is not set taken from the file.
  ScanGeometry completed() const;

  /// The projections, with the pixel size that `unit` gives them.
  StagePtr scaled(const StagePtr& projections) const;
  Geometry geometry_of(const Layout& layout) const;
  /// As wide as the detector, and fitted to the field of view, unless told otherwise.
  GridOptions grid_of(const Geometry& geometry) const;
};

}  // namespace voxelmill
