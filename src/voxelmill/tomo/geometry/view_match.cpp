#include "voxelmill/tomo/geometry/view_match.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace voxelmill::tomo {
namespace {

double correlation_at(const Array& fixed, const Array& moving, int64_t across, int64_t down) {
  const int64_t rows = fixed.shape(0), bins = fixed.shape(1);
  double sum_a = 0, sum_b = 0, square_a = 0, square_b = 0, product = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const float* first = fixed.data<float>() + row * bins;
    const float* second = moving.data<float>() + std::clamp<int64_t>(row + down, 0, rows - 1) * bins;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double a = first[bin], b = second[std::clamp<int64_t>(bin + across, 0, bins - 1)];
      sum_a += a, sum_b += b, square_a += a * a, square_b += b * b, product += a * b;
    }
  }
  const auto count = static_cast<double>(rows * bins);
  const double spread = (square_a - sum_a * sum_a / count) * (square_b - sum_b * sum_b / count);
  return spread > 0 ? (product - sum_a * sum_b / count) / std::sqrt(spread) : 0;
}

}  // namespace

ViewMatch match_views(const Array& fixed, const Array& moving, int reach) {
  const int64_t row_reach = std::min<int64_t>(reach, fixed.shape(0) / 3);
  int64_t across = 0, down = 0;
  double best = correlation_at(fixed, moving, 0, 0), best_merit = best;
  for (int64_t y = -row_reach; y <= row_reach; ++y) {
    for (int64_t x = -reach; x <= reach; ++x) {
      if (x == 0 && y == 0) continue;
      // Among shifts that fit alike, the least wins.
      const double correlation = correlation_at(fixed, moving, x, y), merit = correlation - 0.002 * std::hypot(x, y);
      if (merit > best_merit) best = correlation, best_merit = merit, across = x, down = y;
    }
  }
  const double left = correlation_at(fixed, moving, across - 1, down),
               right = correlation_at(fixed, moving, across + 1, down);
  const double above = correlation_at(fixed, moving, across, down - 1),
               below = correlation_at(fixed, moving, across, down + 1);
  const double bin_bend = std::max(2 * best - left - right, 0.0), row_bend = std::max(2 * best - above - below, 0.0);
  const double damping = 0.02 * (bin_bend + row_bend) + 1e-12;
  const double bin_step = std::clamp((right - left) / 2 / (bin_bend + damping), -1.0, 1.0);
  const double row_step = std::clamp((below - above) / 2 / (row_bend + damping), -1.0, 1.0);
  return {static_cast<double>(across) + bin_step, static_cast<double>(down) + row_step,
          best + (bin_step * (right - left) + row_step * (below - above)) / 4};
}

}  // namespace voxelmill::tomo
