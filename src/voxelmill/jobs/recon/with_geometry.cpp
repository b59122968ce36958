#include "voxelmill/jobs/recon/with_geometry.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/jobs/recon/scan_geometry.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {

namespace {

Geometry whole_geometry(const ScanGeometry& file, const Layout& sinogram) {
  require(file.translations.empty() && file.shifts.empty() && file.shifts_px.empty(),
          "{} has translations or shifts, which only recon follows", file.geometry.path);
  Geometry circle = file.geometry_of(sinogram);
  if (file.direction == "reversed") std::ranges::transform(circle.angles_deg, circle.angles_deg.begin(), std::negate());
  tomo::Trajectory trajectory = file.trajectory_of(sinogram, circle);
  trajectory.lean_deg = file.lean_deg.value_or(0);
  return trajectory.applied_to(circle, static_cast<int>(tomo::rows_of(sinogram.shape)));
}

}  // namespace

Geometry geometry_for(const Layout& sinogram, const GeometrySource& source, GridOptions& grid) {
  require(!sinogram.scan || !sinogram.scan->has_references(),
          "this is a raw scan with its flats, not a sinogram of attenuation; use recon, or attenuation first");
  if (source.given) return *source.given;
  tomo::check_scan(sinogram, "a reconstruction");
  ScanGeometry file{.geometry = source, .size = grid.size};
  if (grid.pixel_size != GridOptions().pixel_size) file.pixel_size = grid.pixel_size;
  if (grid.mask) file.mask = true;
  file = file.completed();
  grid = file.grid_of(file.geometry_of(sinogram));
  return whole_geometry(file, sinogram);
}

Report report_of(const ResidualLog& log) {
  const std::vector<double> residuals = log.residuals();
  Report report;
  report.set("residuals", residuals);
  if (const std::vector<double> weights = log.weights(); !weights.empty()) {
    report.set("weights", weights);
    report.notes.push_back(fmt::format("the noise calls for a weight of {:.3g}", tomo::median_of(weights)));
  }
  if (residuals.empty()) return report;
  report.notes.push_back(fmt::format("relative residual {:.3g} after the first iteration, {:.3g} after {}",
                                     residuals.front(), residuals.back(), residuals.size()));
  report.charts.push_back({"Relative residual", "iteration", {{"all slices", residuals}}});
  return report;
}

StagePtr project_with(StagePtr image, const WithGeometry<ProjectOptions>& options) {
  if (options.geometry.given) return project(image, *options.geometry.given, options.own);
  const ScanGeometry file = ScanGeometry{.geometry = options.geometry}.completed();
  const auto views = !file.vectors.empty()
                         ? std::ssize(read_table(file.vectors).rows)
                         : std::ssize(file.angles.empty() ? file.angles_deg : read_angles(file.angles));
  require(views > 0, "{} must list the angles for project, since an arc does not say how many there are",
          options.geometry.path);
  const Shape& shape = image->layout().shape;
  require(shape.size() == 2 || shape.size() == 3, "the image has shape {}; it must be (y, x) or (z, y, x)",
          to_text(shape));
  const Layout sinogram(DType::kF32, {views, shape.size() == 3 ? shape[0] : 1, shape.back()}, "IYX");
  const bool is_given = options.own.pixel_size != ProjectOptions().pixel_size;
  return project(image, whole_geometry(file, sinogram),
                 {is_given ? options.own.pixel_size : file.pixel_size.value_or(options.own.pixel_size)});
}

StagePtr backproject_with(StagePtr sinogram, const WithGeometry<GridOptions>& options) {
  GridOptions grid = options.own;
  const Geometry geometry = geometry_for(sinogram->layout(), options.geometry, grid);
  return backproject(sinogram, geometry, grid);
}

}  // namespace voxelmill
