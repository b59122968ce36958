#include "voxelmill/transform/matrix4.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill {
namespace {

/// Where x, y and 1 stand among x, y, z and 1.
constexpr std::array<int, 3> kPlaneIndices{0, 1, 3};

Matrix linear_part(const Matrix4& matrix) {
  Matrix part;
  for (int i = 0; i < 9; ++i) part[i] = matrix.at(i / 3, i % 3);
  return part;
}

}  // namespace

Matrix4 Matrix4::translation(const Point3& shift) {
  Matrix4 matrix;
  for (int axis = 0; axis < 3; ++axis) matrix.at(axis, 3) = shift[axis];
  return matrix;
}

Matrix4 Matrix4::scaling(const Point3& factors) {
  Matrix4 matrix;
  for (int axis = 0; axis < 3; ++axis) matrix.at(axis, axis) = factors[axis];
  return matrix;
}

Matrix4 Matrix4::of_planes(const Matrix& plane, double shift_z) {
  Matrix4 matrix = translation({0, 0, shift_z});
  for (int i = 0; i < 9; ++i) matrix.at(kPlaneIndices[i / 3], kPlaneIndices[i % 3]) = plane[i];
  return matrix;
}

Point3 Matrix4::operator()(const Point3& p) const {
  const auto along = [&](int row) { return at(row, 0) * p[0] + at(row, 1) * p[1] + at(row, 2) * p[2] + at(row, 3); };
  return {along(0) / divisor(p), along(1) / divisor(p), along(2)};
}

Matrix4 Matrix4::operator*(const Matrix4& other) const {
  if (is_planar() && other.is_planar()) return of_planes(in_plane() * other.in_plane(), at(2, 3) + other.at(2, 3));
  Matrix4 product{{}};
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 4; ++k) product.values[i] += at(i / 4, k) * other.at(k, i % 4);
  }
  return product;
}

Matrix Matrix4::in_plane() const {
  Matrix plane;
  for (int i = 0; i < 9; ++i) plane[i] = at(kPlaneIndices[i / 3], kPlaneIndices[i % 3]);
  return plane;
}

bool Matrix4::is_finite() const {
  return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

double Matrix4::determinant() const { return (is_planar() ? in_plane() : linear_part(*this)).determinant(); }

Matrix4 Matrix4::inverse() const {
  if (is_planar()) return of_planes(in_plane().inverse(), -at(2, 3));
  const Matrix linear = linear_part(*this).inverse();
  Matrix4 turned;
  for (int i = 0; i < 9; ++i) turned.at(i / 3, i % 3) = linear[i];
  return turned * translation({-at(0, 3), -at(1, 3), -at(2, 3)});
}

}  // namespace voxelmill
