#pragma once
// A vector beam as views that turn about an axis: a circle, a helix or a laminography.

#include "voxelmill/tomo/geometry/remap.hpp"
#include "voxelmill/tomo/geometry/view_vectors.hpp"

namespace voxelmill::tomo {

struct Orbit {
  /// Fits the axis, which is z unless another suits much better.
  explicit Orbit(const Geometry& vector_beam);

  /// x, y and z of a point, where z is the axis.
  Vector3 own(Vector3 point) const { return {dot(point - pivot, x), dot(point - pivot, y), dot(point - pivot, axis)}; }
  /// Whether the source rises by a good part of what the detector sees, over more than a turn.
  bool is_helix() const;
  /// The mean rise of a helix in each turn, without its sign.
  double pitch() const;
  /// Whether opposite rays are different lines, since the beam crosses the axis at a slant.
  bool is_laminography() const;

  Vector3 x{1, 0, 0}, y{0, 1, 0}, axis{0, 0, 1};
  Vector3 pivot;                   ///< The point of the axis that is nearest to the origin.
  std::vector<double> angles_deg;  ///< As a ConeBeam's, without jumps of a turn.
  /// Along the axis: of the source, or where the middle of parallel rays passes it.
  std::vector<double> heights;
  double radius = 0;       ///< Of the source; 0 for parallel rays.
  double elevation = 0;    ///< Of the middle ray, in radians.
  double seen_height = 0;  ///< What the detector sees of the axis in one view.
  bool fits = false;       ///< Whether the views keep their elevation and their radius.
};

/// The views as a detector would take them whose rows run along the orbit. That is the way to filter them.
struct LevelViews {
  LevelViews(const Geometry& vector_beam, const Orbit& orbit);

  /// The circular scan with that detector: a cone, or a parallel beam that also has rows and a center_row.
  Geometry circle;
  /// Whether `circle` is the whole truth: a cone about z, in the grid's middle plane.
  bool is_circular_cone = false;
  std::vector<ViewVectors> views;
  std::vector<CellMap> maps;  ///< From its cells to the real detector's.
};

/// Throws if the views turn about an axis, and their rise leaves a slice of a grid that is `depth` high unseen from
/// some direction, at `radius` from the axis. The ends of the scan do not count.
void check_pitch(const Geometry& vector_beam, double depth, double radius);

}  // namespace voxelmill::tomo
