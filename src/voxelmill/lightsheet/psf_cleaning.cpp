#include "voxelmill/lightsheet/psf_cleaning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace voxelmill {
namespace {

/// A bead as planes, of which there may be one.
struct BeadGrid {
  explicit BeadGrid(const Array& bead)
      : values(bead.data<float>(), bead.count()),
        shape{bead.ndim() == 3 ? bead.shape(0) : 1, bead.shape(-2), bead.shape(-1)} {}

  int64_t count() const { return std::ssize(values); }
  std::array<int64_t, 3> place_of(int64_t index) const {
    return {index / shape[2] / shape[1], index / shape[2] % shape[1], index % shape[2]};
  }

  /// Those that share a face, from `first_axis` on.
  std::vector<int64_t> neighbours(int64_t index, int first_axis) const {
    const std::array<int64_t, 3> place = place_of(index), strides{shape[1] * shape[2], shape[2], 1};
    std::vector<int64_t> found;
    for (int axis = first_axis; axis < 3; ++axis) {
      if (place[axis] > 0) found.push_back(index - strides[axis]);
      if (place[axis] + 1 < shape[axis]) found.push_back(index + strides[axis]);
    }
    return found;
  }

  float mean_around(int64_t index) const {
    const std::vector<int64_t> around = neighbours(index, 1);
    float sum = 0;
    for (const int64_t other : around) sum += values[other];
    return around.empty() ? values[index] : sum / static_cast<float>(around.size());
  }

  /// The brightest voxel that its neighbours in the plane bear out, or else the brightest.
  int64_t peak() const {
    int64_t best = std::ranges::max_element(values) - values.begin();
    float height = std::max(std::ranges::min(values), 0.0F);
    for (int64_t i = 0; i < count(); ++i) {
      if (values[i] <= height) continue;
      const std::vector<int64_t> around = neighbours(i, 1);
      if (around.empty()) continue;
      std::vector<float> near;
      near.reserve(around.size());
      for (const int64_t other : around) near.push_back(values[other]);
      std::ranges::sort(near);
      // Beside a hot pixel one neighbour is bright, and around it none.
      const float support = std::min(values[i], near[(near.size() - 1) / 2 + (near.size() > 2 ? 1 : 0)]);
      if (support > height) best = i, height = support;
    }
    for (bool climbs = true; climbs;) {
      climbs = false;
      for (const int64_t other : neighbours(best, 0)) {
        if (values[other] > values[best]) best = other, climbs = true;
      }
    }
    return best;
  }

  std::span<float> values;
  std::array<int64_t, 3> shape;
};

float median_value(std::vector<float> values) {
  std::nth_element(values.begin(), values.begin() + std::ssize(values) / 2, values.end());
  return values[values.size() / 2];
}

void subtract_level(const BeadGrid& grid) {
  const std::array<int64_t, 3> peak = grid.place_of(grid.peak());
  std::vector<std::pair<double, float>> by_distance;
  for (int64_t i = 0; i < grid.count(); ++i) {
    double distance = 0;
    for (int axis = 0; axis < 3; ++axis) {
      distance +=
          std::pow(static_cast<double>(grid.place_of(i)[axis] - peak[axis]) / static_cast<double>(grid.shape[axis]), 2);
    }
    by_distance.emplace_back(-distance, grid.values[i]);
  }
  std::ranges::sort(by_distance);
  std::vector<float> outermost, outer;
  for (int64_t i = 0; 5 * i < 2 * grid.count(); ++i)
    (20 * i < 3 * grid.count() ? outermost : outer).push_back(by_distance[i].second);
  if (outer.empty()) return;
  const float level = median_value(outermost), height = std::ranges::max(grid.values) - level;
  // The spread is taken where the signal is not: below the median.
  double squares = 0;
  for (const float value : outermost) squares += std::pow(std::min(value - level, 0.0F), 2);
  const double noise = std::sqrt(2 * squares / static_cast<double>(outermost.size()));
  const bool is_level = median_value(outer) - level <= std::max(0.2 * std::abs(level), 0.005 * height);
  if (!is_level || height <= 3 * noise) return;
  for (float& value : grid.values) value = value - level > 3 * noise ? value - level : 0;
}

}  // namespace

void remove_psf_background(const Array& bead) {
  const BeadGrid grid(bead);
  subtract_level(grid);
  const std::array<int64_t, 3> peak = grid.place_of(grid.peak());
  std::vector<int64_t> hot;
  for (int64_t i = 0; i < grid.count(); ++i) {
    const std::array<int64_t, 3> place = grid.place_of(i);
    const bool is_on_axis = std::abs(place[1] - peak[1]) <= 1 && std::abs(place[2] - peak[2]) <= 1;
    if (!is_on_axis && grid.values[i] > 0 && grid.mean_around(i) < grid.values[i] / 10) hot.push_back(i);
  }
  for (const int64_t i : hot) grid.values[i] = grid.mean_around(i);
}

std::vector<double> bead_offset(const Array& bead) {
  const BeadGrid grid(bead);
  std::vector<int64_t> pending{grid.peak()};
  const float half = grid.values[pending[0]] / 2;
  std::vector<bool> seen(grid.count());
  seen[pending[0]] = true;
  std::vector<double> sums(3);
  double total = 0;
  while (!pending.empty()) {
    const int64_t index = pending.back();
    pending.pop_back();
    total += grid.values[index] - half;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t offset = grid.place_of(index)[axis] - grid.shape[axis] / 2;
      sums[axis] += (grid.values[index] - half) * static_cast<double>(offset);
    }
    for (const int64_t other : grid.neighbours(index, 0)) {
      if (!seen[other] && grid.values[other] > half) seen[other] = true, pending.push_back(other);
    }
  }
  for (double& sum : sums) sum /= total;
  return {sums.end() - bead.ndim(), sums.end()};
}

}  // namespace voxelmill
