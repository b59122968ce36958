#include "voxelmill/jobs/recon/recon.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/resample/concatenate.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

/// Reads "12", "10:20", "10:", ":20" or "0:100:10".
std::vector<int64_t> slices_in(const std::string& text, int64_t count) {
  std::vector<std::optional<int64_t>> parts;
  bool readable = true;
  for (size_t at = 0; at <= text.size();) {
    const std::string word = text.substr(at, text.find(':', at) - at);
    parts.push_back(parse_count(word));
    readable = readable && (word.empty() || parts.back());
    at += word.size() + 1;
  }
  const int64_t first = parts[0].value_or(0), end = parts.size() > 1 ? parts[1].value_or(count) : first + 1;
  const int64_t step = parts.size() > 2 ? parts[2].value_or(1) : 1;
  require(readable && parts.size() <= 3 && first < end && end <= count && step > 0,
          "slices is '{}'; it must be a slice, first:end or first:end:step, within 0:{}", text, count);
  std::vector<int64_t> slices;
  for (int64_t slice = first; slice < end; slice += step) slices.push_back(slice);
  return slices;
}

/// Finds the centre if it is not given, and tells of it.
void settle_center(Geometry& geometry, const StagePtr& sinogram, const Execution& execution, Report& report) {
  if (!geometry.center && has_opposite_views(geometry)) {
    const Center found = find_center(sinogram, geometry, execution);
    geometry.center = found.center;
    report.set("center_confidence", found.confidence);
    report.notes.push_back(fmt::format("centre {:.2f}, with confidence {:.2f}", found.center, found.confidence));
  } else if (!geometry.center) {
    warn(fmt::format("without opposite views the centre cannot be found; it is taken as the middle, {}",
                     geometry.axis_bin()));
  }
  report.set("center", geometry.axis_bin());
}

/// One slice for each centre. The rows that the slice needs are corrected once, and kept.
Outcome sweep(const StagePtr& sinogram, Geometry geometry, GridOptions grid, const ReconOptions& options,
              const Execution& execution) {
  const std::vector<double>& range = options.sweep;
  const double first = range[0], step = range.size() > 2 ? range[2] : 0.5, steps = (range[1] - first) / step;
  require(step > 0 && steps >= 0 && steps <= 2000, "sweep is {}; it must rise in at most 2000 steps", to_text(range));
  const auto scan_grid = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, grid);
  const Shape slices =
      options.slices.empty() ? Shape{scan_grid.slices / 2} : slices_in(options.slices, scan_grid.slices);
  require(slices.size() == 1, "slices is '{}', but a sweep takes one slice", options.slices);
  const tomo::Slab slab = scan_grid.slab_of_slices(slices[0], 1);
  require(slab.rows > 0, "the detector does not see slice {}", slices[0]);
  const Array part =
      tomo::scan_part(prepared_queue(*sinogram, execution), *sinogram, 0, geometry.views(), slab.first_row, slab.rows);
  const auto pixel = sinogram->layout().voxel_size_um.find(sinogram->layout().axes.back());
  const bool has_pixel = pixel != sinogram->layout().voxel_size_um.end();
  const StagePtr rows = stage_of(Image(part, "IYX", has_pixel ? VoxelSize{{'X', pixel->second}} : VoxelSize()));
  grid.size = {scan_grid.is_cone() ? scan_grid.slices : 1, scan_grid.height, scan_grid.width};
  if (scan_grid.is_cone()) {
    geometry.center_row = geometry.axis_row() - static_cast<double>(slab.first_row);
    geometry.rows = static_cast<int>(slab.rows);
  }
  std::vector<StagePtr> frames;
  std::vector<double> centers;
  for (int i = 0; i <= static_cast<int>(steps + 1e-6); ++i) {
    geometry.center = centers.emplace_back(first + i * step);
    const StagePtr volume = options.method.build(rows, geometry, grid, execution, false).stage;
    frames.push_back(select_along(volume, 0, {Shape{scan_grid.is_cone() ? slices[0] : 0}}));
  }
  Report report{
      .notes = {fmt::format("frame i, from 0, is slice {} with the centre {} + {} i", slices[0], first, step)}};
  report.set("centers", centers);
  return {concatenate(frames), [report] { return report; }};
}

StagePtr chosen_slices(const StagePtr& volume, const std::string& slices) {
  if (slices.empty()) return volume;
  const bool is_stack = volume->layout().ndim() == 3;
  Shape indices = slices_in(slices, is_stack ? volume->layout().shape[0] : 1);
  return is_stack ? select_along(volume, 0, {std::move(indices)}) : volume;
}

}  // namespace

void ReconOptions::describe(OptionList& list) {
  method.describe(list);
  list.add("slices", slices, "Only these slices: one, or first:end, or first:end:step");
  list.add("sweep", sweep, "Reconstruct one slice for each centre: the first, the last, and a step (0.5 if not given)")
      .length({2, 3});
  geometry.describe(list);
  correction.describe(list);
}

Outcome recon(StagePtr scan, const ReconOptions& options, const Execution& execution) {
  const Job job(execution);
  check_options(options);
  tomo::check_scan(scan->layout(), "recon");
  const ScanGeometry given = options.geometry.completed();
  const StagePtr views = given.scaled(tomo::views_of(std::move(scan)));
  Geometry geometry = given.geometry_of(views->layout());
  const auto [plain, cleaned] = options.correction.apply(views, geometry, execution);
  if (!options.method.is_iterative() && !has_opposite_views(geometry)) {
    warn(fmt::format("the views cover {:.4g}°, too little for {}; try --method tv",
                     coverage_of(geometry.angles_deg, 360).arc, options.method.name));
  }
  if (!options.sweep.empty()) return sweep(cleaned, geometry, given.grid_of(geometry), options, execution);

  Report report;
  settle_center(geometry, plain, execution, report);
  const GridOptions grid = given.grid_of(geometry);
  report.set("pixel_size", grid.pixel_size);
  if (const double bins = grid.pixel_size * geometry.bins_per_length(); !given.pixel_size && bins > 1.01) {
    report.notes.push_back(
        fmt::format("pixels are {:.3g} bins wide, to fit the field of view; for finer ones, give --pixel-size", bins));
  }
  const Outcome solved = options.method.build(cleaned, geometry, grid, execution, true);
  const auto conclude = [report, solved] {
    Report whole = report;
    if (solved.report) whole.merge(solved.report());
    return whole;
  };
  return {chosen_slices(solved.stage, options.slices), conclude};
}

std::pair<Image, Report> recon(const Image& scan, const ReconOptions& options, const Execution& execution) {
  const Job job(execution);
  const Outcome outcome = recon(stage_of(scan), options, execution);
  Image volume = evaluate(outcome.stage, execution);
  return {std::move(volume), outcome.report()};
}

}  // namespace voxelmill
