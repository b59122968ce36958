#include "voxelmill/jobs/recon/recon.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/jobs/recon/axis.hpp"
#include "voxelmill/jobs/recon/beam_hardening.hpp"
#include "voxelmill/jobs/recon/slices.hpp"
#include "voxelmill/jobs/recon/support.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/tile_plan.hpp"
#include "voxelmill/tomo/correct/references.hpp"
#include "voxelmill/tomo/correct/scan_ends.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

/// Gives the views whose angle in the file is not finite a stand-in, and adds them to those that are left out.
StagePtr with_finite_angles(const StagePtr& views, Shape& leave_out) {
  return with_scan(views, [&](Scan& scan) {
    const auto known = std::ranges::find_if(scan.angles, [](double angle) { return std::isfinite(angle); });
    if (known == scan.angles.end()) return scan.angles.clear();
    Shape unplaced;
    for (int64_t view = 0; view < std::ssize(scan.angles); ++view) {
      if (!std::isfinite(scan.angles[view])) scan.angles[view] = *known, unplaced.push_back(view);
    }
    if (!unplaced.empty()) warn("views without an angle are left out: " + tomo::runs_text(unplaced));
    leave_out.insert(leave_out.end(), unplaced.begin(), unplaced.end());
  });
}

bool has_tall_chunks(const Stage& source) {
  const Layout& layout = source.layout();
  const size_t rows = layout.axes.find('Y');
  return rows != std::string::npos && 8 * source.chunk()[rows] > layout.shape[rows];
}

/// The least that the job will be, before its geometry is known.
JobSize least_size(const Stage& scan, const ReconOptions& options) {
  const Layout& layout = scan.layout();
  JobSize size{.holder = scan.origin().holder()};
  if (!options.slices.empty() || !options.sweep.empty() || options.correction.bin > 1) return size;
  size.core_seconds = 1e-8 * static_cast<double>(element_count(layout.shape));
  size.moved_bytes = 3 * layout.bytes();
  return size;
}

void warn_of_short_arc(const Geometry& geometry, const std::string& method) {
  const double arc = coverage_of(geometry.angles_deg, has_opposite_views(geometry) ? 180 : 360).arc;
  if (has_opposite_views(geometry) && arc > 167.5) return;
  warn(fmt::format("the views cover {:.4g}°, too little for {}; try --method tv", arc, method));
}

/// For views that are taken to lie on one circle.
void check_ends(tomo::ScanEnds ends) {
  constexpr const char* kWayOut = "or --no-screen if the angles are right";
  require(
      ends != tomo::ScanEnds::kFullTurn,
      "the angles cover 180°, but the views make a full turn: the last is like the first, and the middle one is its "
      "mirror image. Give --arc 360, {}",
      kWayOut);
  require(ends != tomo::ScanEnds::kOnlyHalfTurn,
          "the angles cover 360°, but the views make half a turn: the last is the mirror image of the first. Give "
          "--arc 180, {}",
          kWayOut);
  if (ends != tomo::ScanEnds::kApart) return;
  warn(
      "after a full turn the last view is unlike the first. Check the angles, and if the sample has moved, try "
      "--align-views");
}

void report_beam_shape(const Geometry& geometry, const ScanGeometry& given, Report& report) {
  const char* shape = geometry.beam == Beam::kParallel ? "parallel" : geometry.beam == Beam::kFan ? "fan" : "cone";
  report.set("beam", shape);
  if (geometry.beam == Beam::kParallel) return;
  report.set("source_axis", geometry.source_axis);
  report.set("axis_detector", geometry.axis_detector);
  if (given.source_axis || given.geometry.given || !given.vectors.empty()) return;
  report.notes.push_back(fmt::format("the file's source is near, so the beam is a {} that magnifies {:.4g} times",
                                     shape, geometry.bins_per_length() * geometry.bin_size));
}

}  // namespace

void ReconOptions::describe(OptionList& list) {
  method.describe(list);
  list.add("slices", slices, "Only these slices: one, or first:end, or first:end:step");
  list.add("sweep", sweep, "Reconstruct one slice for each centre: the first, the last, and a step (0.5 if not given)")
      .length({2, 3});
  geometry.describe(list);
  list.add("solve_size", solve_size,
           "The grid that an iterative method solves on; all that the rays cross if not given")
      .length({1, 2, 3})
      .at_least(1);
  list.add("align_views", align_views, "Find how far each view has moved, and for a tilt series the angle of its axis");
  correction.describe(list);
  list.add("beam_hardening", beam_hardening,
           "The coefficients of p, p² and so on that undo it; auto fits a cubic to a sample of one material");
  values.describe(list);
}

Outcome recon(StagePtr scan, const ReconOptions& options, const Execution& execution) {
  const Job job(execution);
  check_options(options);
  tomo::check_scan(scan->layout(), "recon");
  const std::future<void> started = start_device(execution.device, least_size(*scan, options));
  // Screening, the search for the axis and each slab all read a few rows of every view.
  const KeptList decoded = keep_decoded(*scan, execution, has_tall_chunks);
  const ScanGeometry given = options.geometry.completed();
  ScanCorrection correction = options.correction;
  StagePtr views = tomo::views_of(std::move(scan));
  if (!given.has_angles()) views = with_finite_angles(views, correction.leave_out);
  const Geometry recorded = given.geometry_of(views->layout());
  tomo::check_sinogram(views->layout(), recorded);
  require(correction.bin <= std::min(recorded.bins, recorded.beam == Beam::kCone ? recorded.rows : INT32_MAX),
          "bin is {}, but the views have shape {}", correction.bin, to_text(views->layout().shape));

  tomo::Trajectory trajectory = given.trajectory_of(views->layout(), recorded);
  require(!trajectory.vectors || options.sweep.empty(), "sweep is set, but the vectors say where the centre is");

  Report report;
  report_beam_shape(recorded, given, report);
  if (trajectory.vectors) report.set("beam", "vector");
  const ScanCorrection::Sinograms sinograms =
      correction.apply(given.scaled(views, recorded), recorded, execution, report);
  const auto reduced = [&](const Geometry& whole) {
    return tomo::binned(tomo::with_views(whole, sinograms.kept), correction.bin);
  };
  Geometry geometry = reduced(recorded);
  if (trajectory.vectors) trajectory.vectors = reduced(*trajectory.vectors);
  if (!options.method.is_iterative() && !sinograms.is_tilt_series) warn_of_short_arc(geometry, options.method.name);
  const AxisCorrection axis =
      settle_axis(sinograms, recorded.views(), geometry, trajectory, given, options, execution, report);
  if (!trajectory.vectors && !trajectory.rises() && axis.misplacement.bins.empty() && axis.misplacement.rows.empty())
    check_ends(sinograms.ends);

  const GridOptions grid = given.grid_of(geometry);
  report.set("pixel_size", grid.pixel_size);
  if (const double bins = grid.pixel_size * geometry.bins_per_length(); !given.pixel_size && bins > 1.01) {
    report.notes.push_back(
        fmt::format("pixels are {:.3g} bins wide, to fit the field of view; for finer ones, give --pixel-size", bins));
  }
  const bool is_sweep = !options.sweep.empty();
  const auto rows = static_cast<int>(tomo::rows_of(sinograms.plain->layout().shape));
  const Geometry whole = trajectory.applied_to(geometry, rows);
  const tomo::Hardening hardening = hardening_for(
      options.beam_hardening, axis.apply(sinograms.cleaned, geometry.axis_bin()), whole, sinograms, execution, report);
  const auto volume_of = [&](const StagePtr& cleaned, double center) {
    geometry.center = center;
    return solved_on(unhardened(axis.apply(cleaned, center), hardening), trajectory.applied_to(geometry, rows), grid,
                     sinograms, options, execution);
  };
  const Outcome solved = is_sweep ? sweep(sinograms.cleaned, volume_of, options, execution)
                                  : volume_of(sinograms.cleaned, geometry.axis_bin());
  const VolumeValues::Source source{
      .unit = !given.unit.empty()      ? "1/" + given.unit
              : recorded.bin_size == 1 ? "1/bin"
                                       : "1/(unit of bin_size)",
      .pixel_size = grid.pixel_size,
      .is_one_piece = options.method.is_iterative() && whole.crosses_slices(),
      .densest_slice = [&] {
        const int64_t slices = solved.stage->layout().shape[0];
        return is_sweep ? 0 : densest_slice(sinograms.plain, options.slices, slices, execution);
      }};
  const Outcome valued =
      options.values.apply(is_sweep ? solved.stage : chosen_slices(solved.stage, options.slices), source, execution);
  const auto conclude = [report, solved, valued, decoded] {
    Report all = report;
    if (solved.report) all.merge(solved.report());
    all.merge(valued.report());
    return all;
  };
  // Integer types count the values that they clip.
  return {valued.stage, conclude, solved.splits() && !is_integer(valued.stage->layout().dtype), solved.frame_labels};
}

std::pair<Image, Report> recon(const Image& scan, const ReconOptions& options, const Execution& execution) {
  const Job job(execution);
  const Outcome outcome = recon(stage_of(scan), options, execution);
  Image volume = evaluate(outcome.stage, execution);
  return {std::move(volume), outcome.report()};
}

}  // namespace voxelmill
