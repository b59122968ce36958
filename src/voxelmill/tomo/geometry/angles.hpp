#pragma once
// What a list of angles covers, in whatever order and winding it comes.

#include <numbers>
#include <vector>

namespace voxelmill {

struct Geometry;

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

/// A gap of up to `bridged_deg` does not open the circle, however fine the steps are.
Coverage coverage_of(const std::vector<double>& angles_deg, double period_deg, double bridged_deg = 0);

/// Around a full turn. Where the detector is offset, an eighth of the turn may be missing: the views beside the gap
/// then stand in for it, since the field of view would otherwise shrink to the overlap.
Coverage coverage_of_turn(const Geometry& geometry);

/// An order in which successive views are far apart, and any run of views is spread evenly over half a turn.
std::vector<int> golden_order(const std::vector<double>& angles_deg);

}  // namespace voxelmill
