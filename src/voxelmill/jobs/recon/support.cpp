#include "voxelmill/jobs/recon/support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/analytic/ramp_filter.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {
namespace {

/// Half of the depth, height and width that the rays cross within the sample, in pixels.
std::array<double, 3> crossed_reach(const tomo::ScanGrid& wanted, const ScanCorrection::Sinograms& about) {
  constexpr double kWidest = 3;
  const Geometry geometry = wanted.is_vector() ? tomo::circle_near(wanted.geometry) : wanted.geometry;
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
  if (wanted.is_vector()) {
    // A laminography's plate is as thick as the user says, and the rays cross it far to the side.
    if (const tomo::Orbit orbit(wanted.geometry); orbit.fits && orbit.is_laminography()) {
      const double run = (static_cast<double>(wanted.rows) / wanted.bins_per_pixel() +
                          static_cast<double>(wanted.slices) * std::cos(orbit.elevation)) /
                         2 / std::abs(std::sin(orbit.elevation));
      if (is_truncated)
        reach[1] = reach[2] =
            std::min(std::hypot(farther / wanted.pixel_size, run), std::max(reach[2], 2 * farther / wanted.pixel_size));
      return reach;
    }
    const tomo::Interval heights =
        wanted.frames->heights_under({reach[2] / std::numbers::sqrt2, reach[1] / std::numbers::sqrt2},
                                     {-0.5, static_cast<double>(wanted.rows) - 0.5}, wanted.all_views());
    reach[0] = std::isfinite(heights.high) && wanted.rows > 1 ? std::max(-heights.low, heights.high) + 1 : 0;
  } else if (wanted.crosses_slices()) {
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

bool reaches_outer_rows(const StagePtr& sinogram, const Execution& execution) {
  const Shape& shape = sinogram->layout().shape;
  Queue& queue = prepared_queue(*sinogram, execution);
  std::vector<double> sums(shape[1]);
  for (int64_t i = 0; i < 4; ++i) {
    const Array view = tomo::scan_part(queue, *sinogram, i * shape[0] / 4, 1, 0, shape[1])[0];
    for (int64_t row = 0; row < shape[1]; ++row)
      sums[row] = std::accumulate(view[row].data<float>(), view[row].data<float>() + shape[2], sums[row]);
  }
  return std::max(sums.front(), sums.back()) > 0.05 * std::ranges::max(sums);
}

/// How many rows a circular cone lacks, at its top and at its bottom, for every view to see the wanted slices. An
/// iterative method would smear a sample that goes on past them into the air beside it.
int lacking_rows(const tomo::ScanGrid& wanted) {
  if (!wanted.crosses_slices() || !wanted.diverges() || wanted.rows < 2) return 0;
  if (wanted.is_vector()) {
    const tomo::Orbit orbit(wanted.geometry);
    if (!orbit.fits || orbit.is_helix() || orbit.is_laminography()) return 0;
  }
  const Geometry circle = wanted.is_vector() ? tomo::circle_near(wanted.geometry) : wanted.geometry;
  const double radius = std::min(circle.field_radius(), static_cast<double>(wanted.width) * wanted.pixel_size / 2);
  const double half = static_cast<double>(wanted.rows) / 2, off_middle = std::abs(circle.axis_row() + 0.5 - half);
  const double needed = std::min(static_cast<double>(wanted.slices) * wanted.bins_per_pixel() / 2, half) /
                        (1 - std::min(radius / circle.source_axis, 0.5));
  return static_cast<int>(std::clamp(std::round(needed + off_middle - half + 0.25), 0.0, half));
}

/// Repeats the first and the last row `count` times.
void repeat_outer_rows(StagePtr& sinogram, Geometry& geometry, int count) {
  Shape rows = index_range(-count, geometry.rows + int64_t{2} * count);
  for (int64_t& row : rows) row = std::clamp<int64_t>(row, 0, geometry.rows - 1);
  sinogram = select_along(sinogram, 1, {.indices = rows, .map = AxisMap{.first = static_cast<double>(-count)}});
  if (geometry.center_row) *geometry.center_row += count;
  geometry.rows += 2 * count;
}

}  // namespace

double truncation_at_field(const Geometry& circle, const ScanCorrection::Sinograms& about) {
  if (about.is_tilt_series) return 1;
  if (!coverage_of_turn(circle).closed) return std::max(about.truncation[0], about.truncation[1]);
  return about.truncation[2 * circle.axis_bin() > circle.bins - 1 ? 0 : 1];
}

GridOptions solving_grid(const Layout& sinogram, const Geometry& geometry, const GridOptions& grid,
                         const ScanCorrection::Sinograms& about, const Shape& solve_size) {
  const auto wanted = tomo::ScanGrid::of_sinogram(sinogram, geometry, grid);
  const Shape solved = solving_shape(wanted, about, solve_size);
  GridOptions larger = grid;
  larger.size = {solved.begin() + (wanted.is_stack ? 0 : 1), solved.end()};
  return larger;
}

Outcome solved_on(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                  const ScanCorrection::Sinograms& about, const ReconOptions& options, const Execution& execution) {
  const auto wanted = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, grid);
  MethodChoice method = options.method;
  if (!method.is_iterative()) {
    require(options.solve_size.empty(), "solve_size is set, but the method {} does not take it", method.name);
    const std::vector<float> footprint =
        tomo::footprint_of(wanted.crosses_slices() && wanted.is_stack ? wanted.bins_per_pixel() : 1);
    return method.build(footprint.size() > 1 ? separable_filter(sinogram, "average rows", {footprint, {1}}) : sinogram,
                        geometry, grid, execution);
  }
  // Its values are relative to the mean of the section, so half of them are below zero.
  if (about.is_tilt_series) method.prefer("nonnegative", false);

  const Layout layout = wanted.volume_layout(sinogram->layout());
  StagePtr views = sinogram;
  Geometry taller = geometry;
  const int lacking = options.solve_size.size() == 3 ? 0 : lacking_rows(wanted);
  if (lacking > 0 && reaches_outer_rows(about.plain, execution)) repeat_outer_rows(views, taller, lacking);
  const GridOptions larger =
      solving_grid(views->layout(), taller, {layout.shape, grid.pixel_size, grid.mask}, about, options.solve_size);
  const Outcome whole = method.build(views, taller, larger, execution);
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
