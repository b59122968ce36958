#pragma once
// What a list of angles covers, in whatever order and winding it comes.

#include <numbers>
#include <vector>

namespace voxelmill {

constexpr double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

/// Views laid around a circle of some period. All in degrees.
struct Coverage {
  /// False if one gap is much wider than the others. The views then cover an arc, which begins after that gap.
  bool closed = true;
  double start = 0;               ///< Where the arc begins: half a step before its first view.
  double arc = 0;                 ///< The sum of the shares.
  std::vector<int> order;         ///< The views, by rising position.
  std::vector<double> positions;  ///< For each view, from the start.
  /// For each view, the part of the arc that is nearest to it. Views at one angle split their part evenly.
  std::vector<double> shares;
};

Coverage coverage_of(const std::vector<double>& angles_deg, double period_deg);

/// An order in which successive views are far apart, and any run of views is spread evenly over half a turn.
std::vector<int> golden_order(const std::vector<double>& angles_deg);

}  // namespace voxelmill
