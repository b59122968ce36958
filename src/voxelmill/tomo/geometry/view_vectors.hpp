#pragma once
// Any scan as vectors for each view.

#include <vector>

#include "voxelmill/tomo/geometry/geometry.hpp"
#include "voxelmill/tomo/geometry/vector3.hpp"

namespace voxelmill::tomo {

/// One view of a vector beam; see Geometry.
struct ViewVectors {
  bool diverges = false;
  Vector3 beam;  ///< The source if the beam diverges, and else the rays' direction.
  Vector3 detector, u, v;

  /// The direction of the ray that ends at `point`, at any length.
  Vector3 ray_to(Vector3 point) const { return diverges ? point - beam : beam; }
};

/// Of a vector beam, or of any other whose detector has so many rows.
std::vector<ViewVectors> vectors_of(const Geometry& geometry, int rows);
Geometry vector_beam(const std::vector<ViewVectors>& views, int rows, int bins);
/// Throws, naming the vector and the view, unless the lists of a vector beam are alike in length and make sense.
void check_vectors(const Geometry& geometry);

/// A view as seen from the origin. The plane through the origin that is parallel to the detector takes its place, so
/// that float32 will do however far away the source is.
struct ViewFrame {
  ViewFrame(const ViewVectors& view, int rows, int bins);

  /// The distance from the source towards the detector, over that of the origin.
  double depth_of(Vector3 point) const { return 1 + dot(to_depth, point); }
  double bin_of(Vector3 point) const { return bin + dot(to_bin, point) / depth_of(point); }
  double row_of(Vector3 point) const { return row + dot(to_row, point) / depth_of(point); }
  /// Where the ray of a cell meets the plane, and its direction from there.
  Vector3 point_of(double at_bin, double at_row) const { return (at_bin - bin) * u + (at_row - row) * v; }
  Vector3 direction_at(Vector3 point) const { return direction + nearness * point; }
  /// Whether the rows are level and follow each other along z, and parallel rays are level too.
  bool is_upright() const;

  double bin = 0, row = 0;  ///< Where the origin falls.
  Vector3 u, v;             ///< The steps from bin to bin and from row to row, within the plane.
  Vector3 direction;        ///< Of the ray through the origin, at length 1.
  double nearness = 0;      ///< 1 over the source's distance; 0 for parallel rays.
  Vector3 to_bin, to_row, to_depth;
};

/// The mean distance between neighbouring rays at the origin: that of bins or that of rows, whichever is larger.
double ray_spacing(const Geometry& vector_beam);
/// How far from the z axis the middle row's ends pass, on average: the nearer end, or the farther one if the detector
/// is offset by over a tenth of its width.
double field_radius_of(const Geometry& vector_beam);

}  // namespace voxelmill::tomo
