#include "voxelmill/transform/matrix.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill {
namespace {

double cofactor(const Matrix& m, int row, int column) {
  const int r1 = (row + 1) % 3 * 3, r2 = (row + 2) % 3 * 3, c1 = (column + 1) % 3, c2 = (column + 2) % 3;
  return m[r1 + c1] * m[r2 + c2] - m[r1 + c2] * m[r2 + c1];
}

}  // namespace

Matrix Matrix::rotation(double radians) {
  const double c = std::cos(radians), s = std::sin(radians);
  return {{c, -s, 0, s, c, 0, 0, 0, 1}};
}

Matrix Matrix::operator*(const Matrix& other) const {
  Matrix product;
  for (int i = 0; i < 9; ++i) {
    const int row = i / 3 * 3, column = i % 3;
    product[i] =
        values[row] * other[column] + values[row + 1] * other[3 + column] + values[row + 2] * other[6 + column];
  }
  return product;
}

double Matrix::determinant() const {
  return values[0] * cofactor(*this, 0, 0) + values[1] * cofactor(*this, 0, 1) + values[2] * cofactor(*this, 0, 2);
}

Matrix Matrix::inverse() const {
  const double divisor = determinant();
  Matrix result;
  for (int i = 0; i < 9; ++i) result[i] = cofactor(*this, i % 3, i / 3) / divisor;
  return result;
}

Matrix Matrix::normalized() const {
  Matrix result = *this;
  for (double& value : result.values) value /= values[8] == 0 ? 1 : values[8];
  return result;
}

bool Matrix::is_finite() const {
  return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

}  // namespace voxelmill
