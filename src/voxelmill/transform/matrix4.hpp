#pragma once

#include <array>

#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

/// (x, y, z).
using Point3 = std::array<double, 3>;

/// A transform of space: a 4x4 matrix on (x, y, z, 1), stored by rows. Voxel centres are whole numbers.
struct Matrix4 {
  std::array<double, 16> values{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

  static Matrix4 translation(const Point3& shift);
  static Matrix4 scaling(const Point3& factors);
  /// `plane` within every plane, and a shift along z.
  static Matrix4 of_planes(const Matrix& plane, double shift_z = 0);

  double at(int row, int column) const { return values[4 * row + column]; }
  double& at(int row, int column) { return values[4 * row + column]; }
  /// The last element of M p.
  double divisor(const Point3& p) const { return at(3, 0) * p[0] + at(3, 1) * p[1] + at(3, 2) * p[2] + at(3, 3); }
  /// A matrix that is projective is so within planes: z is not divided.
  Point3 operator()(const Point3& p) const;
  /// `other` first, then this.
  Matrix4 operator*(const Matrix4& other) const;
  bool operator==(const Matrix4&) const = default;
  /// What it does to x and y in the plane z = 0.
  Matrix in_plane() const;
  /// Whether it does the same in every plane, and at most shifts along z.
  bool is_planar() const { return *this == of_planes(in_plane(), at(2, 3)); }
  bool is_affine() const { return at(3, 0) == 0 && at(3, 1) == 0 && at(3, 2) == 0; }
  bool is_finite() const;
  double determinant() const;
  /// Not finite for a singular matrix.
  Matrix4 inverse() const;
};

}  // namespace voxelmill
