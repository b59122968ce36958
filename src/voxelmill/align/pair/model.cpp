#include "voxelmill/align/pair/model.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill {

int parameter_count(Model model) { return std::array{3, 2, 3, 4, 6, 8}[static_cast<size_t>(model)]; }

std::string_view name_of(Model model) {
  return std::array{
      "auto", "shift", "rigid", "similarity", "affine", "homography", "elastic"}[static_cast<size_t>(model)];
}

// Each model's parameters begin with those of the one before: shift, rotation, scale, two shears, perspective.
std::array<Point, kMostParameters> motion_basis(Point p, Point q) {
  return {{{1, 0},
           {0, 1},
           {-p.y, p.x},
           {p.x, p.y},
           {p.x, -p.y},
           {p.y, p.x},
           {-q.x * p.x, -q.y * p.x},
           {-q.x * p.y, -q.y * p.y}}};
}

Matrix motion_matrix(Model model, const Parameters& parameters) {
  Parameters v{};
  std::copy_n(parameters.begin(), parameter_count(model), v.begin());
  if (parameter_count(model) == 3) return Matrix::translation(v[0], v[1]) * Matrix::rotation(v[2]);
  return {{1 + v[3] + v[4], v[5] - v[2], v[0], v[5] + v[2], 1 + v[3] - v[4], v[1], v[6], v[7], 1}};
}

Matrix tidied(Model model, const Matrix& matrix) {
  const Matrix m = matrix.normalized();
  if (model == Model::kHomography) return m;
  if (model == Model::kAffine) return {{m[0], m[1], m[2], m[3], m[4], m[5], 0, 0, 1}};
  if (model == Model::kShift) return Matrix::translation(m[2], m[5]);
  const double length = parameter_count(model) == 3 ? std::hypot(m[0] + m[4], m[3] - m[1]) : 2;
  const double c = (m[0] + m[4]) / length, s = (m[3] - m[1]) / length;
  return {{c, -s, m[2], s, c, m[5], 0, 0, 1}};
}

Matrix reduced(Model model, const Matrix& matrix, Point place) {
  const Matrix simple = tidied(model, matrix);
  return Matrix::translation(matrix(place).x - simple(place).x, matrix(place).y - simple(place).y) * simple;
}

double rotation_of(const Matrix& matrix) { return std::atan2(matrix[3] - matrix[1], matrix[0] + matrix[4]); }

Extent::Extent(int64_t height, int64_t width) {
  const auto right = static_cast<double>(width - 1), bottom = static_cast<double>(height - 1);
  corners = {{{0, 0}, {right, 0}, {0, bottom}, {right, bottom}}};
  radius = std::max({right, bottom, 2.0}) / 2;
  from_unit = Matrix::translation(right / 2, bottom / 2) * Matrix::scaling(radius);
  to_unit = from_unit.inverse();
}

double Extent::corner_distance(const Matrix& one, const Matrix& other) const {
  double sum = 0;
  for (const Point corner : corners)
    sum += std::hypot(one(corner).x - other(corner).x, one(corner).y - other(corner).y);
  return sum / 4;
}

bool Extent::is_plausible(const Matrix& matrix) const {
  return matrix.is_finite() && std::all_of(corners.begin(), corners.end(), [&](Point p) {
           const double area = matrix.determinant() / std::pow(matrix[6] * p.x + matrix[7] * p.y + matrix[8], 3);
           return area > 1.0 / 64 && area < 64;
         });
}

}  // namespace voxelmill
