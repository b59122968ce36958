#pragma once
// A scan's views, resorted into parallel directions.

#include <algorithm>

#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill::tomo {

/// The distinct angles of a scan in rising order, and the parallel directions that they give at every bin. In degrees.
struct Directions {
  explicit Directions(const Geometry& geometry);

  /// The arc whose opposite is covered too; below 0, the gap that is left.
  double spare() const { return closed ? 180 : last - first - 180; }
  /// Whether any gap is within a few steps.
  bool ends_meet() const { return spare() >= -std::max(2.5 * step, 3.0); }
  /// If only the ends of the arc are opposite, how many views at each end may be drawn on. Otherwise 0.
  int64_t views_at_seam() const;
  /// Up to `most` directions, evenly spread, whose opposites are covered; or the one in the middle of the gap.
  std::vector<double> with_opposites(int most) const;
  /// Forgets some views at each end of an open arc.
  void trim(int64_t at_start, int64_t at_end);

  /// A ray is linear between two views, or a little past them: `share` is that of the second.
  struct Mix {
    int first, second;
    double share;
  };
  /// For the ray in `direction` that has the fan angle `fan`, in radians.
  Mix mix_at(double direction, double fan) const;

  std::vector<int> views;
  std::vector<double> positions;
  bool closed;
  double step, first, last;
};

}  // namespace voxelmill::tomo
