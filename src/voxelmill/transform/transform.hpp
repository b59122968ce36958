#pragma once

#include <utility>

#include "voxelmill/core/array.hpp"
#include "voxelmill/transform/matrix4.hpp"

namespace voxelmill {

/// A smooth displacement, in pixels: linear between the nodes of a regular grid, and constant beyond the outer ones.
struct DisplacementField {
  /// Contiguous float32 on the host, of shape (layers, z, y, x). The layers are the displacement along x, y and, in a
  /// field of a volume, z; and then its uncertainty, which is infinite where nothing was measured. A field of a plane
  /// has one node along z, and holds for every plane.
  Array nodes;
  Point3 first{};  ///< Where the first node lies.
  Point3 spacing{1, 1, 1};

  explicit operator bool() const { return static_cast<bool>(nodes); }
  int dimensions() const { return static_cast<int>(nodes.shape(0)) - 1; }
  /// The number of nodes along x, y or z.
  int64_t count(int axis) const { return nodes.shape(3 - axis); }
  bool has_grid_of(const DisplacementField& other) const;
  /// Of the node with this index in a layer.
  Point3 place_of_node(int64_t index) const;
  /// Zero if there is no field.
  Point3 operator()(const Point3& p) const;
  double uncertainty_px(const Point3& p) const;
  /// The least and the greatest displacement along each axis.
  std::pair<Point3, Point3> range() const;
};

/// A matrix, perhaps on top of a field: p goes to M (p + d(p)). A transform of planes has a planar matrix.
struct Transform {
  Matrix4 matrix;
  DisplacementField field;

  Point3 operator()(const Point3& p) const;
  /// The point that goes to `q`.
  Point3 source_of(const Point3& q) const;
  /// The same for coordinates that count from `origin`.
  Transform from_origin(const Point3& origin) const;
  /// The transform that undoes this one, for the pixels from `first` to `last`. Its field has `density` times as many
  /// cells along each axis, and is exact at its nodes.
  Transform inverse(const Point3& first, const Point3& last, int density = 2) const;
};

/// The corners of the box between two points.
std::array<Point3, 8> corners_between(const Point3& low, const Point3& high);

}  // namespace voxelmill
