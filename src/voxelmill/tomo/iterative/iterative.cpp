#include "voxelmill/tomo/iterative/iterative.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"

namespace voxelmill {

double relative_residual(double misfit_square, double data_square) {
  return std::sqrt(data_square == 0 ? misfit_square : misfit_square / data_square);
}

std::vector<double> ResidualLog::residuals() const {
  const std::lock_guard lock(mutex_);
  std::vector<double> sums, residuals;
  for (const auto& [first_slice, squares] : slabs_) {
    sums.resize(std::max(sums.size(), squares.size()));
    for (size_t i = 0; i < squares.size(); ++i) sums[i] += squares[i];
  }
  for (size_t i = 1; i < sums.size(); ++i) residuals.push_back(relative_residual(sums[i], sums[0]));
  return residuals;
}

void ResidualLog::record(int64_t first_slice, std::vector<double> squares, const std::vector<double>& weights) {
  const std::lock_guard lock(mutex_);
  slabs_[first_slice] = std::move(squares);
  for (int64_t i = 0; i < std::ssize(weights); ++i) weights_[first_slice + i] = weights[i];
}

std::vector<double> ResidualLog::weights() const {
  const std::lock_guard lock(mutex_);
  std::vector<double> weights;
  for (const auto& [slice, weight] : weights_) weights.push_back(weight);
  return weights;
}

void IterationOptions::describe(OptionList& list) {
  list.add("initial", initial, "The image to start from; zero if not given");
  list.add("tolerance", tolerance, "Stop once the relative residual is this low").at_least(0);
  list.add("callback", callback, "Gets the number of each iteration, from 1, and that residual. A true result stops");
}

void Bounds::describe(OptionList& list) {
  list.add("nonnegative", nonnegative, "Hold pixels at or above zero");
  list.add("lower", lower, "The lowest value of a pixel, in place of zero");
  list.add("upper", upper, "The highest value of a pixel");
}

std::pair<float, float> Bounds::range() const {
  const double low = lower.value_or(nonnegative ? 0 : -HUGE_VAL), high = upper.value_or(HUGE_VAL);
  require(low <= high, "upper is {}, which is below the lower bound {}", high, low);
  return {static_cast<float>(low), static_cast<float>(high)};
}

}  // namespace voxelmill
