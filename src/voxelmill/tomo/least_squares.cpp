#include "voxelmill/tomo/least_squares.hpp"

namespace voxelmill::tomo {

void LeastSquares::add(const std::vector<double>& terms, double value, double weight) {
  for (size_t i = 0; i < rows_.size(); ++i) {
    for (size_t j = 0; j < rows_.size(); ++j) rows_[i][j] += weight * terms[i] * terms[j];
    rows_[i].back() += weight * terms[i] * value;
  }
}

std::vector<double> LeastSquares::solution() const {
  std::vector<std::vector<double>> rows = rows_;
  const auto is_settled = [&](size_t i) { return rows[i][i] > 1e-10 * rows_[i][i]; };
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t other = 0; is_settled(i) && other < rows.size(); ++other) {
      const double share = other == i ? 0 : rows[other][i] / rows[i][i];
      for (size_t j = i; j <= rows.size(); ++j) rows[other][j] -= share * rows[i][j];
    }
  }
  std::vector<double> unknowns(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) unknowns[i] = is_settled(i) ? rows[i].back() / rows[i][i] : 0;
  return unknowns;
}

}  // namespace voxelmill::tomo
