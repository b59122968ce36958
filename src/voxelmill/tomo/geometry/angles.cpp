#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace voxelmill {
namespace {

double wrapped(double value, double period) { return value - period * std::floor(value / period); }

std::vector<int> rising_order(const std::vector<double>& values) {
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return values[a] < values[b]; });
  return order;
}

}  // namespace

Coverage coverage_of(const std::vector<double>& angles_deg, double period_deg, double bridged_deg) {
  constexpr double kSameAngle = 1e-4;
  const size_t count = angles_deg.size();
  Coverage coverage{.positions = angles_deg, .shares = std::vector<double>(count)};
  std::vector<double>& positions = coverage.positions;
  for (double& position : positions) position = wrapped(position, period_deg);
  std::vector<int>& order = coverage.order = rising_order(positions);

  // Gap i comes before view order[i]. Both are turned to begin with the widest.
  std::vector<double> gaps(count);
  for (size_t i = 0; i < count; ++i) {
    gaps[i] = positions[order[i]] - (i == 0 ? positions[order.back()] - period_deg : positions[order[i - 1]]);
  }
  const auto widest = std::max_element(gaps.begin(), gaps.end()) - gaps.begin();
  std::rotate(order.begin(), order.begin() + widest, order.end());
  std::rotate(gaps.begin(), gaps.begin() + widest, gaps.end());
  const double runner_up = count > 1 ? *std::max_element(gaps.begin() + 1, gaps.end()) : 0;
  coverage.closed =
      gaps[0] <= std::clamp(std::max(3 * runner_up, bridged_deg), period_deg / 36, period_deg / 4 + kSameAngle);
  gaps.push_back(gaps[0]);
  if (!coverage.closed) {
    // The views at the ends get as much beyond them as lies before their neighbours.
    const auto is_step = [](double gap) { return gap > kSameAngle; };
    const bool single = runner_up <= kSameAngle;
    gaps.front() = single ? 1 : *std::find_if(gaps.begin() + 1, gaps.end(), is_step);
    gaps.back() = single ? 1 : *std::find_if(gaps.rbegin() + 1, gaps.rend(), is_step);
  }

  coverage.start = positions[order[0]] - gaps[0] / 2;
  for (double& position : positions) position = wrapped(position - coverage.start, period_deg);
  for (size_t first = 0, end = 0; first < count; first = end) {
    double share = gaps[first] / 2;
    for (end = first + 1; end < count && gaps[end] <= kSameAngle; ++end) share += gaps[end];
    share += gaps[end] / 2;
    for (size_t i = first; i < end; ++i) coverage.shares[order[i]] = share / static_cast<double>(end - first);
    coverage.arc += share;
  }
  return coverage;
}

Coverage coverage_of_turn(const Geometry& geometry) {
  const double left = geometry.axis_bin() + 0.5, right = geometry.bins - left;
  return coverage_of(geometry.angles_deg, 360, std::max(left, right) > 1.5 * std::min(left, right) ? 45 : 0);
}

std::vector<int> golden_order(const std::vector<double>& angles_deg) {
  const std::vector<int> by_angle = coverage_of(angles_deg, 180).order;
  std::vector<double> turns(by_angle.size());
  for (size_t step = 0; step < turns.size(); ++step) {
    turns[step] = wrapped(static_cast<double>(step) * (2 - std::numbers::phi), 1);
  }
  const std::vector<int> steps = rising_order(turns);
  std::vector<int> order(steps.size());
  for (size_t rank = 0; rank < steps.size(); ++rank) order[steps[rank]] = by_angle[rank];
  return order;
}

}  // namespace voxelmill
