#pragma once

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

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
  std::optional<double> lean_deg;
  std::string direction = "auto";
  std::vector<double> translations;
  std::optional<double> pitch, laminography_deg, slant_deg;
  std::string vectors, shifts;
  std::vector<double> shifts_px;

  void describe(OptionList& list);
  /// With whatever is not set taken from the file.
  ScanGeometry completed() const;
  /// Whether the scan's own angles are overridden.
  bool has_angles() const;

  /// The circle: what trajectory_of adds is not in it. A file whose source is so near that parallel rays would be a bin
  /// off makes it a fan or a cone.
  Geometry geometry_of(const Layout& layout) const;
  /// Without the lean, which recon takes out of the views.
  tomo::Trajectory trajectory_of(const Layout& layout, const Geometry& circle) const;
  /// The views as IYX or IX, with the size of the geometry's bins: on the detector, or for a parallel beam at the
  /// sample.
  StagePtr scaled(const StagePtr& views, const Geometry& scan) const;
  /// As wide as the detector, and fitted to the field of view, unless told otherwise.
  GridOptions grid_of(const Geometry& geometry) const;
};

}  // namespace voxelmill
