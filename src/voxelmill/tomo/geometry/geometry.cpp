#include "voxelmill/tomo/geometry/geometry.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/view_vectors.hpp"

namespace voxelmill {
namespace {

/// Positions are float32, which resolves a hundredth of a pixel up to here.
constexpr int kLongestSide = 65535;

}  // namespace

void Geometry::describe(OptionList& list) {
  list.add("beam", beam, {"parallel", "fan", "cone", "vector"}, "The shape of the beam");
  list.add("angles_deg", angles_deg, "The angle of each view");
  list.add("bins", bins, "The detector's width").at_least(1).at_most(kLongestSide);
  list.add("rows", rows, "The detector's height, for a cone or a vector beam").at_least(0).at_most(kLongestSide);
  list.add("bin_size", bin_size, "The distance between bins").above(0);
  list.add("center", center, "The bin onto which the axis projects").at_least(-kLongestSide).at_most(kLongestSide);
  list.add("center_row", center_row, "The row that a cone's source faces")
      .at_least(-kLongestSide)
      .at_most(kLongestSide);
  list.add("source_axis", source_axis, "From the source to the axis").at_least(0);
  list.add("axis_detector", axis_detector, "From the axis to the detector");
  list.add("tilt_deg", tilt_deg, "The turn of a fan's detector within its plane").at_least(-45).at_most(45);
  list.add("source", source, "For each view of a vector beam, the x, y and z of the source");
  list.add("ray", ray, "In place of a source, the direction of parallel rays");
  list.add("detector", detector, "The detector's centre");
  list.add("u", u, "The step to the next bin");
  list.add("v", v, "The step to the next row");
}

void Geometry::check() const {
  check_options(*this);
  if (beam == Beam::kVector) {
    require(rows > 0 && int64_t{rows} * bins <= INT32_MAX, "rows is {}; a vector beam needs from 1 to {}", rows,
            INT32_MAX / bins);
    require(angles_deg.empty() && !center && !center_row && bin_size == 1 && source_axis == 0 && axis_detector == 0 &&
                tilt_deg == 0,
            "a vector beam takes no angles, centres, distances or tilt, since its vectors say all that");
    return tomo::check_vectors(*this);
  }
  require(source.empty() && ray.empty() && detector.empty() && u.empty() && v.empty(),
          "source, ray, detector, u and v are those of a vector beam");
  require(!angles_deg.empty(), "angles_deg is empty; it needs the angle of each view");
  require(beam == Beam::kCone ? rows > 0 : rows == 0 && !center_row, "rows is {}; {}", rows,
          beam == Beam::kCone ? "a cone needs at least 1" : "only a cone has rows and center_row");
  require(beam == Beam::kFan || tilt_deg == 0, "tilt_deg is {}, but only a fan's detector can be tilted", tilt_deg);
  if (beam == Beam::kParallel) {
    return require(source_axis == 0 && axis_detector == 0,
                   "source_axis or axis_detector is set, but the beam is parallel; make it a fan or a cone");
  }
  require(source_axis > 0, "source_axis is {}; a fan or cone needs one above 0", source_axis);
  require(source_axis + axis_detector > 0, "axis_detector is {}, which puts the detector behind the source",
          axis_detector);
  const double widest = std::max(std::abs(fan_angle(-0.5)), std::abs(fan_angle(bins - 0.5)));
  require(widest < radians(80),
          "the detector's edge is {:.0f}° off the central ray; are bin_size ({}) and source_axis ({}) in one unit?",
          widest / radians(1), bin_size, source_axis);
}

double Geometry::bins_per_length() const {
  if (beam == Beam::kParallel) return 1 / bin_size;
  if (beam == Beam::kVector) return 1 / tomo::ray_spacing(*this);
  return (source_axis + axis_detector) / (source_axis * std::cos(radians(tilt_deg)) * bin_size);
}

double Geometry::fan_angle(double bin) const {
  if (beam == Beam::kParallel) return 0;
  const double u = (bin - axis_bin()) * bin_size, tilt = radians(tilt_deg);
  return std::atan2(u * std::cos(tilt), source_axis + axis_detector + u * std::sin(tilt));
}

double Geometry::ray_offset(double bin) const {
  return beam == Beam::kParallel ? (bin - axis_bin()) * bin_size : source_axis * std::sin(fan_angle(bin));
}

double Geometry::field_radius() const {
  if (beam == Beam::kVector) return tomo::field_radius_of(*this);
  const double left = -ray_offset(-0.5), right = ray_offset(bins - 0.5);
  return std::max(0.0, coverage_of_turn(*this).closed ? std::max(left, right) : std::min(left, right));
}

bool look_like_radians(const std::vector<double>& angles_deg) {
  if (angles_deg.size() < 8) return false;
  const auto [low, high] = std::minmax_element(angles_deg.begin(), angles_deg.end());
  return *high > *low && *high - *low < 6.4 && std::max(-*low, *high) < 12.7;
}

void GridOptions::describe(OptionList& list) {
  list.add("size", size, "The result's width, or its shape; as wide as the detector if not given")
      .length({1, 2, 3})
      .at_least(1);
  list.add("pixel_size", pixel_size, "The side of a pixel, in the geometry's unit").above(0);
  list.add("mask", mask, "Set what lies outside the field of view to zero");
}

}  // namespace voxelmill
