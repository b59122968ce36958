#pragma once

#include <optional>
#include <vector>

#include "voxelmill/core/box.hpp"

namespace voxelmill {

class OptionList;

enum class Beam { kParallel, kFan, kCone, kVector };

/// Where the rays of a scan go. Lengths are in any one unit.
///
/// x points right and y up (row 0 on top), and the image is centred on the axis. With u = (bin − center) · bin_size,
/// the parallel ray of angle θ is x cos θ + y sin θ = u. Before rotation by θ, the source of a fan or cone is at
/// (0, −source_axis), and the bin at (u cos α, axis_detector + u sin α), where α is the tilt. A cone's rows are
/// bin_size apart, with row 0 on the side of slice 0; the source lies in the volume's middle plane, facing center_row.
///
/// A vector beam has no angles and distances, but x, y and z for each view in the lists from `source` to `v`. z runs
/// along the slices, and (0, 0, 0) is the grid's middle. `detector` is the detector's centre, `u` the step to the next
/// bin and `v` that to the next row. `source` makes a cone, and `ray` a parallel beam.
struct Geometry {
  Beam beam = Beam::kParallel;
  std::vector<double> angles_deg;
  int bins = 0;
  int rows = 0;  ///< Of a cone or a vector beam. The other beams take any number of rows, each a slice of its own.
  double bin_size = 1;
  std::optional<double> center;
  std::optional<double> center_row;
  double source_axis = 0;
  double axis_detector = 0;
  double tilt_deg = 0;
  std::vector<double> source, ray, detector, u, v;

  void describe(OptionList& list);
  /// Throws, naming the field, unless this is a scan that can be taken.
  void check() const;

  int views() const { return static_cast<int>(beam == Beam::kVector ? detector.size() / 3 : angles_deg.size()); }
  /// Whether the slices are one problem, and not each a row's own.
  bool crosses_slices() const { return beam == Beam::kCone || beam == Beam::kVector; }
  bool diverges() const { return beam != Beam::kParallel && ray.empty(); }
  double axis_bin() const { return center.value_or((bins - 1) / 2.0); }
  double axis_row() const { return center_row.value_or((rows - 1) / 2.0); }
  /// Bins for each unit of length at the axis.
  double bins_per_length() const;
  /// Not of a vector beam: the angle in radians between the ray of a bin and the ray through the axis; 0 for a parallel
  /// beam.
  double fan_angle(double bin) const;
  /// Not of a vector beam: the signed distance at which the ray of a bin passes the axis.
  double ray_offset(double bin) const;
  /// The radius of the circle in which every line was measured: to the farther edge of the detector over a full turn,
  /// and to the nearer one otherwise.
  double field_radius() const;
};

/// Whether there are many angles, all within one turn if they are read as radians.
bool look_like_radians(const std::vector<double>& angles_deg);

/// The square pixels, or cubic voxels, that are reconstructed.
struct GridOptions {
  Shape size;
  double pixel_size = 1;
  bool mask = false;

  void describe(OptionList& list);
};

}  // namespace voxelmill
