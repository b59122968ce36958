#include "voxelmill/tomo/geometry/directions.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {

Directions::Directions(const Geometry& geometry) {
  const Coverage coverage = coverage_of(geometry.angles_deg, 360);
  for (const int view : coverage.order) {
    if (!views.empty() && coverage.positions[view] - positions.back() < 1e-3) continue;
    views.push_back(view);
    positions.push_back(coverage.positions[view]);
  }
  closed = coverage.closed;
  step = coverage.arc / static_cast<double>(views.size());
  first = positions.front() - geometry.fan_angle(0) / radians(1);
  last = positions.back() - geometry.fan_angle(geometry.bins - 1) / radians(1);
  if (!closed) return;
  views.push_back(views.front());
  positions.push_back(positions.front() + 360);
}

int64_t Directions::views_at_seam() const {
  return spare() < 8 * step ? std::min<int64_t>(std::ssize(views) / 6, 24) : 0;
}

std::vector<double> Directions::with_opposites(int most) const {
  const int count = static_cast<int>(std::clamp(std::round(spare() / step) + 1, 1.0, static_cast<double>(most)));
  std::vector<double> directions(count);
  for (int i = 0; i < count; ++i)
    directions[i] = first + spare() * (count == 1 ? 0.5 : static_cast<double>(i) / (count - (closed ? 0 : 1)));
  return directions;
}

void Directions::trim(int64_t at_start, int64_t at_end) {
  first += positions[at_start] - positions.front();
  last -= positions.back() - positions.end()[-1 - at_end];
  views = {views.begin() + at_start, views.end() - at_end};
  positions = {positions.begin() + at_start, positions.end() - at_end};
}

Directions::Mix Directions::mix_at(double direction, double fan) const {
  double angle = direction + fan / radians(1);
  if (closed) angle -= 360 * std::floor((angle - positions.front()) / 360);
  const auto next = std::upper_bound(positions.begin() + 1, positions.end() - 1, angle);
  const auto index = next - positions.begin();
  return {views[index - 1], views[index], std::clamp((angle - next[-1]) / (next[0] - next[-1]), -1.5, 2.5)};
}

}  // namespace voxelmill::tomo
