#include "voxelmill/align/pair/normal_equations.hpp"

#include <Eigen/Cholesky>
#include <cmath>

namespace voxelmill {

std::optional<NormalEquations::Square> NormalEquations::inverse() const {
  // Unused unknowns get a 1 on the diagonal, so that one fixed size serves every model.
  using Dense = Eigen::Matrix<double, kMost, kMost>;
  Dense scaled = Dense::Identity();
  for (int i = 0; i < size; ++i) {
    if (!(left[i][i] > 0)) return std::nullopt;
    for (int j = 0; j < i; ++j) scaled(i, j) = scaled(j, i) = left[i][j] / std::sqrt(left[i][i] * left[j][j]);
  }
  const Eigen::LLT<Dense> factors(scaled);
  if (factors.info() != Eigen::Success || !(factors.matrixLLT().diagonal().minCoeff() > 1e-4)) return std::nullopt;
  Square result{};
  for (int j = 0; j < size; ++j) {
    const Eigen::Matrix<double, kMost, 1> column = factors.solve(Eigen::Matrix<double, kMost, 1>::Unit(j));
    for (int i = 0; i < size; ++i) result[i][j] = column(i) / std::sqrt(left[i][i] * left[j][j]);
  }
  return result;
}

std::optional<NormalEquations::Vector> NormalEquations::solve() const {
  const std::optional<Square> inverted = inverse();
  if (!inverted) return std::nullopt;
  Vector solution{};
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size; ++j) solution[i] += (*inverted)[i][j] * right[j];
    if (!std::isfinite(solution[i])) return std::nullopt;
  }
  return solution;
}

void NormalEquations::add(const Vector& row, double value, double weight) {
  for (int i = 0; i < size; ++i) {
    right[i] += weight * row[i] * value;
    for (int j = 0; j < size; ++j) left[i][j] += weight * row[i] * row[j];
  }
}

double corner_uncertainty(Model model, const Extent& extent, const NormalEquations::Square& covariance) {
  double variance = 0;
  for (const Point corner : extent.corners) {
    const auto basis = motion_basis(extent.to_unit(corner), extent.to_unit(corner));
    for (int i = 0; i < parameter_count(model); ++i) {
      for (int j = 0; j < parameter_count(model); ++j) {
        variance += covariance[i][j] * (basis[i].x * basis[j].x + basis[i].y * basis[j].y) / 4;
      }
    }
  }
  return extent.radius * std::sqrt(std::max(variance, 0.0));
}

double least_response(int count, const NormalEquations::Square& covariance, double deviations,
                      const std::function<std::optional<Parameters>(const Parameters&)>& step_at) {
  using Dense = Eigen::Matrix<double, NormalEquations::kMost, NormalEquations::kMost>;
  Dense spread = Dense::Identity(), taken_back = Dense::Identity();
  for (int n = 0; n < count * count; ++n) spread(n / count, n % count) = covariance[n / count][n % count];
  const Eigen::LLT<Dense> factors(spread);
  if (factors.info() != Eigen::Success) return 0;
  for (int j = 0; j < count; ++j) {
    Parameters forth{}, back{};
    for (int i = j; i < count; ++i) {
      forth[i] = deviations * factors.matrixLLT()(i, j);
      back[i] = -forth[i];
    }
    const auto from_forth = step_at(forth), from_back = step_at(back);
    if (!from_forth || !from_back) return 0;
    Eigen::Matrix<double, NormalEquations::kMost, 1> change = decltype(change)::Zero();
    for (int i = 0; i < count; ++i) change(i) = ((*from_back)[i] - (*from_forth)[i]) / (2 * deviations);
    taken_back.col(j) = factors.matrixL().solve(change);
  }
  // The least eigenvalue, to a tenth: the most that can be taken off the diagonal.
  const Dense symmetric = (taken_back + taken_back.transpose()) / 2;
  for (int tenths = 9; tenths > 0; --tenths) {
    const Dense rest = symmetric - 0.1 * tenths * Dense::Identity();
    if (Eigen::LLT<Dense>(rest).info() == Eigen::Success) return 0.1 * tenths;
  }
  return 0;
}

}  // namespace voxelmill
