#pragma once

#include <array>

namespace voxelmill {

struct Point {
  double x = 0;
  double y = 0;
};

/// A plane transform: a 3x3 matrix on (x, y, 1), stored by rows. Pixel centres are whole numbers.
struct Matrix {
  std::array<double, 9> values{1, 0, 0, 0, 1, 0, 0, 0, 1};

  static Matrix translation(double dx, double dy) { return {{1, 0, dx, 0, 1, dy, 0, 0, 1}}; }
  static Matrix scaling(double factor) { return {{factor, 0, 0, 0, factor, 0, 0, 0, 1}}; }
  /// From x towards y, about the origin.
  static Matrix rotation(double radians);

  double operator[](int index) const { return values[index]; }
  double& operator[](int index) { return values[index]; }
  Point operator()(Point p) const {
    const double w = values[6] * p.x + values[7] * p.y + values[8];
    return {(values[0] * p.x + values[1] * p.y + values[2]) / w, (values[3] * p.x + values[4] * p.y + values[5]) / w};
  }
  /// `other` first, then this.
  Matrix operator*(const Matrix& other) const;
  bool operator==(const Matrix&) const = default;
  double determinant() const;
  /// Not finite for a singular matrix.
  Matrix inverse() const;
  /// Scaled so that its last value is 1, unless that is 0.
  Matrix normalized() const;
  bool is_affine() const { return values[6] == 0 && values[7] == 0; }
  bool is_finite() const;
};

}  // namespace voxelmill
