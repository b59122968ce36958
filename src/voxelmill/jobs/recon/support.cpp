#include "voxelmill/jobs/recon/support.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/tomo/analytic/ramp_filter.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"

namespace voxelmill {
namespace {

/// Of the edges that bound the field of view. One that the axis of an offset detector lies near does not.
double truncation_at_field(const Geometry& geometry, const ScanCorrection::Sinograms& about) {
  if (about.is_tilt_series) return 1;
  if (!coverage_of_turn(geometry).closed) return std::max(about.truncation[0], about.truncation[1]);
  return about.truncation[2 * geometry.axis_bin() > geometry.bins - 1 ? 0 : 1];
}

/// Half of the depth, height and width that the rays cross within the sample, in pixels.
std::array<double, 3> crossed_reach(const tomo::ScanGrid& wanted, const ScanCorrection::Sinograms& about) {
  constexpr double kWidest = 3;
  const Geometry& geometry = wanted.geometry;
  const double truncation = truncation_at_field(geometry, about);
  const bool is_truncated = truncation > 0.1;
  const double farther = std::max(-geometry.ray_offset(-0.5), geometry.ray_offset(geometry.bins - 0.5));
  double radius = std::max(geometry.field_radius(), farther / 1.1);
  // That of an even cylinder which is cut off as much, and a quarter more.
  if (is_truncated) radius = farther * std::min(1.25 / std::sqrt(1 - truncation * truncation), kWidest);
  if (wanted.diverges()) radius = std::min(radius, 0.6 * geometry.source_axis * std::cos(radians(geometry.tilt_deg)));
  std::array<double, 3> reach{0, radius / wanted.pixel_size, radius / wanted.pixel_size};

  const bool is_slab = wanted.height < wanted.width && is_truncated && !has_opposite_views(geometry);
  if (is_slab || about.is_tilt_series) {
    // A slab's thickness is what the user knows of it, and stays.
    const double half_height = static_cast<double>(wanted.height) / 2;
    reach[1] = reach[2] = 0;
    for (const double angle : geometry.angles_deg) {
      const double along = farther / wanted.pixel_size + half_height * std::abs(std::sin(radians(angle)));
      reach[2] = std::max(reach[2], std::min(along / std::abs(std::cos(radians(angle))), radius / wanted.pixel_size));
    }
  }
  if (wanted.crosses_slices()) {
    const double rows = std::max(geometry.axis_row(), geometry.rows - 1 - geometry.axis_row()) + 0.5;
    reach[0] = rows / wanted.bins_per_pixel() * (1 + radius / geometry.source_axis);
  }
  return reach;
}

/// It has the wanted grid in its middle.
Shape solving_shape(const tomo::ScanGrid& wanted, const ScanCorrection::Sinograms& about, const Shape& given) {
  Shape shape{wanted.slices, wanted.height, wanted.width};
  std::array<double, 3> reach = crossed_reach(wanted, about);
  for (size_t axis = 0; axis < 3 && !given.empty(); ++axis) {
    if (axis > 0 || given.size() == 3)
      reach[axis] = static_cast<double>(given[given.size() == 1 ? 0 : axis + given.size() - 3]) / 2;
  }
  for (size_t axis = wanted.crosses_slices() ? 0 : 1; axis < 3; ++axis) {
    const double more = std::ceil(reach[axis] - static_cast<double>(shape[axis]) / 2 - 1e-6);
    shape[axis] += 2 * static_cast<int64_t>(std::max(more, 0.0));
  }
  return shape;
}

}  // namespace

Outcome solved_on(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                  const ScanCorrection::Sinograms& about, const ReconOptions& options, const Execution& execution) {
  const auto wanted = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, grid);
  MethodChoice method = options.method;
  if (!method.is_iterative()) {
    require(options.solve_size.empty(), "solve_size is set, but the method {} does not take it", method.name);
    const std::vector<float> footprint = tomo::footprint_of(wanted.crosses_slices() ? wanted.bins_per_pixel() : 1);
    return method.build(footprint.size() > 1 ? separable_filter(sinogram, "average rows", {footprint, {1}}) : sinogram,
                        geometry, grid, execution);
  }
  // Its values are relative to the mean of the section, so half of them are below zero.
  if (about.is_tilt_series) method.prefer("nonnegative", false);

  const Shape solved = solving_shape(wanted, about, options.solve_size);
  GridOptions larger = grid;
  larger.size = {solved.begin() + (wanted.is_stack ? 0 : 1), solved.end()};
  const Outcome whole = method.build(sinogram, geometry, larger, execution);
  const Layout layout = wanted.volume_layout(sinogram->layout());
  StagePtr volume = whole.stage;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const int64_t length = layout.shape[axis];
    volume = select_along(volume, axis, {index_range((larger.size[axis] - length) / 2, length)});
  }
  const auto conclude = [whole, size = larger.size, is_cropped = larger.size != layout.shape] {
    Report report = whole.report();
    report.set("solve_size", size);
    if (is_cropped) report.notes.push_back(fmt::format("solved on {}, to hold all that the rays cross", to_text(size)));
    return report;
  };
  return {relabel(volume, layout), conclude};
}

}  // namespace voxelmill
