#include "voxelmill/jobs/recon/axis.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/jobs/recon/handedness.hpp"
#include "voxelmill/jobs/recon/moved_views.hpp"
#include "voxelmill/jobs/recon/support.hpp"
#include "voxelmill/jobs/recon/translations.hpp"
#include "voxelmill/jobs/recon/view_alignment.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/directions.hpp"
#include "voxelmill/tomo/geometry/lean.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

using tomo::unbinned_place;

void reverse_angles(Geometry& geometry) {
  for (double& angle : geometry.angles_deg) angle = -angle;
}

class AxisSearch {
 public:
  AxisSearch(const StagePtr& plain, Geometry& geometry, const Execution& execution, Report& report)
      : plain_(plain), geometry_(geometry), execution_(execution), report_(report), is_given_(geometry.center) {}

  /// Finds the centre unless it is given, and the direction if `tries_reverse`.
  void fit(const tomo::Misplacement& misplacement, bool tries_reverse) {
    if (is_given_ && !tries_reverse) return;
    const tomo::AxisFit fit = tomo::fit_axis(straightened(plain_, misplacement), geometry_, tries_reverse, execution_);
    if (!is_given_) found = fit.found, geometry_.center = fit.found.center;
    if (!tries_reverse) return;
    report_.set("direction_agreements", std::vector{fit.agreement, fit.other_agreement});
    if (!fit.is_reversed) return;
    reverse_angles(geometry_);
    is_reversed = !is_reversed;
    report_.notes.push_back(fmt::format(
        "the sample turned against its angles, which are negated: opposite rays agree at {:.2f}, not {:.2f}",
        fit.agreement, fit.other_agreement));
  }

  /// Gives whether the views tell the lean.
  bool follow_lean(tomo::Misplacement& misplacement) {
    const std::optional<tomo::Lean> lean = tomo::find_lean(straightened(plain_, misplacement), geometry_, execution_);
    if (!lean) return false;
    if (std::isfinite(lean->error_deg)) {
      report_.set("measured_lean_deg", lean->degrees);
      report_.set("lean_error_deg", lean->error_deg);
      report_.charts.push_back({"The lean: how badly opposite views fit each",
                                "degrees",
                                {{"mismatch, relative to the least", lean->misfits}},
                                {},
                                lean->tried_deg});
    }
    if (!lean->matters) return std::isfinite(lean->error_deg);
    misplacement.lean_deg = lean->degrees;
    misplacement.center = is_given_ ? geometry_.axis_bin() : lean->center;
    report_.notes.push_back(
        fmt::format("the axis leans by {:.3f}° ± {:.3f}°, which is undone", lean->degrees, lean->error_deg));
    fit(misplacement, false);
    return true;
  }

  void fit_skew(const tomo::Misplacement& misplacement, const tomo::Trajectory& trajectory) {
    if (is_given_ || geometry_.bins < 8 || !coverage_of(geometry_.angles_deg, 360).closed) return;
    const StagePtr views = straightened(plain_, misplacement);
    const Geometry whole = trajectory.applied_to(geometry_, static_cast<int>(tomo::rows_of(views->layout().shape)));
    found = trajectory.rises() ? tomo::center_of_helix(views, geometry_, whole, execution_)
                               : tomo::center_of_turn(views, geometry_, execution_);
    geometry_.center = found->center;
  }

  /// Forgets a centre that was found with less than this confidence.
  void doubt(double confidence) {
    if (found && found->confidence < confidence) found.reset(), geometry_.center.reset();
  }

  std::optional<Center> found;
  bool is_reversed = false;

 private:
  const StagePtr& plain_;
  Geometry& geometry_;
  const Execution& execution_;
  Report& report_;
  bool is_given_;
};

Chart center_chart(const Center& found, int factor) {
  Chart chart{
      "The centre: how badly opposite views fit each, where 1 is by chance", "bin", {{"mismatch", found.mismatches}}};
  for (size_t i = 0; i < found.mismatches.size(); ++i)
    chart.places.push_back(unbinned_place(static_cast<double>(i) / 2, factor));
  return chart;
}

/// For a scan without opposite views.
void guess_center(const ScanCorrection::Sinograms& sinograms, const StagePtr& plain, Geometry& geometry, int factor,
                  const Execution& execution) {
  // The views of a tilt series are aligned about their middle.
  if (sinograms.is_tilt_series) return;
  const bool is_whole = std::max(sinograms.truncation[0], sinograms.truncation[1]) < 0.05;
  if (is_whole && geometry.beam == Beam::kParallel && coverage_of(geometry.angles_deg, 360).arc >= 120)
    geometry.center = tomo::center_by_mass(plain, geometry, execution);
  const double center = unbinned_place(geometry.axis_bin(), factor);
  warn(geometry.center
           ? fmt::format("without opposite views the centre, {:.2f}, rests on the sample's centre of mass", center)
           : fmt::format("without opposite views the centre cannot be found; it is taken as the middle, {}", center));
}

/// Takes over what a scanner states and the views cannot tell, unless the user gave it.
void follow_scanner(const Scan& stated, const ScanGeometry& given, Geometry& geometry, tomo::Trajectory& trajectory) {
  if (given.geometry.given || trajectory.vectors) return;
  if (!given.center_row && stated.center_row && geometry.beam == Beam::kCone) geometry.center_row = stated.center_row;
  if (!given.laminography_deg && geometry.beam != Beam::kFan)
    trajectory.laminography_deg = stated.laminography_deg.value_or(0);
}

void report_trajectory(const tomo::Trajectory& trajectory, Report& report) {
  if (trajectory.pitch != 0) report.set("pitch", trajectory.pitch);
  if (trajectory.laminography_deg != 0) report.set("laminography_deg", trajectory.laminography_deg);
}

}  // namespace

StagePtr AxisCorrection::apply(StagePtr cleaned, double center) const {
  if (stripe_radius > 0) {
    const double middle_row = static_cast<double>(tomo::rows_of(cleaned->layout().shape) - 1) / 2;
    const double lower =
        std::tan(radians(std::clamp(misplacement.lean_deg, -45.0, 45.0))) * (middle_row - misplacement.center_row);
    cleaned = remove_stripes(cleaned, {.radius = stripe_radius,
                                       .keep_rings = keeps_rings,
                                       .center = center + lower,
                                       .lean_deg = std::clamp(misplacement.lean_deg, -45.0, 45.0)});
  }
  return straightened(cleaned, misplacement);
}

AxisCorrection settle_axis(const ScanCorrection::Sinograms& sinograms, int64_t recorded, Geometry& geometry,
                           tomo::Trajectory& trajectory, const ScanGeometry& given, const ReconOptions& options,
                           const Execution& execution, Report& report) {
  const int factor = options.correction.bin;
  const Layout& layout = sinograms.plain->layout();
  const auto rows = static_cast<int>(tomo::rows_of(layout.shape));
  const Scan stated = layout.scan.value_or(Scan());
  follow_scanner(stated, given, geometry, trajectory);
  const std::optional<tomo::Misplacement> shifts = given_shifts(given, recorded, sinograms.kept, factor);
  tomo::Misplacement misplacement =
      shifts ? *shifts
      : trajectory.vectors
          ? tomo::Misplacement()
          : translations_of(sinograms.plain, geometry, given.translations, trajectory, execution, report);
  misplacement.lean_deg = given.lean_deg.value_or(0);
  misplacement.center = geometry.axis_bin();
  misplacement.center_row = geometry.beam == Beam::kCone ? geometry.axis_row() : (rows - 1) / 2.0;
  misplacement.row_aspect = trajectory.row_aspect;

  AxisSearch search(sinograms.plain, geometry, execution, report);
  search.is_reversed = given.direction == "reversed";
  if (search.is_reversed) reverse_angles(geometry);
  const bool has_mirror =
      trajectory.has_opposite_rays() && has_opposite_views(geometry) && (geometry.bins >= 8 || !geometry.center);
  const bool is_skew = !trajectory.has_opposite_rays() && !trajectory.vectors;
  const auto find_center = [&] {
    if (has_mirror) search.fit(misplacement, given.direction == "auto" && geometry.diverges());
    if (is_skew) search.fit_skew(misplacement, trajectory);
  };
  find_center();
  if (is_skew && given.direction == "auto")
    search.is_reversed =
        settle_handedness(sinograms, misplacement, given.grid_of(geometry), geometry, trajectory, execution, report);
  if (options.align_views) {
    search.doubt(kDoubtfulCenter);
    const Geometry whole = trajectory.applied_to(geometry, rows);
    const GridOptions crossed = solving_grid(layout, whole, given.grid_of(geometry), sinograms, options.solve_size);
    align_views(sinograms, whole, crossed, !given.lean_deg && !has_mirror && !trajectory.vectors, misplacement,
                execution, report);
    report_shifts(misplacement, recorded, sinograms.kept, factor, report);
    // The shifts rest on this centre, so only opposite views may still move it.
    geometry.center = geometry.axis_bin();
    if (has_mirror) find_center();
  }
  const bool lean_is_known =
      given.lean_deg || trajectory.vectors || (has_mirror ? search.follow_lean(misplacement) : options.align_views);
  if (!lean_is_known && stated.lean_deg) {
    misplacement.lean_deg = *stated.lean_deg, misplacement.center = geometry.axis_bin();
    report.notes.push_back(fmt::format("the file's lean of {:.3f}° is undone", misplacement.lean_deg));
  }
  // Across a gap, a poor fit is worth less than a guess.
  if (has_mirror && !tomo::Directions(geometry).ends_meet()) search.doubt(0.25);
  if (stated.center && !options.align_views) search.doubt(kDoubtfulCenter);
  if (!geometry.center && stated.center) {
    geometry.center = stated.center;
    report.notes.emplace_back("the views do not tell the centre, so it is the file's");
  }
  if (!geometry.center && options.sweep.empty())
    guess_center(sinograms, straightened(sinograms.plain, misplacement), geometry, factor, execution);
  report.set("direction", search.is_reversed ? "reversed" : "given");
  report_trajectory(trajectory, report);
  const double center = unbinned_place(geometry.axis_bin(), factor);
  if (search.found) {
    if (options.sweep.empty()) tomo::warn_if_doubtful({center, search.found->confidence});
    report.charts.push_back(center_chart(*search.found, factor));
    report.set("center_confidence", search.found->confidence);
    report.notes.push_back(fmt::format("centre {:.2f}, with confidence {:.2f}", center, search.found->confidence));
  }
  report.set("center", center);
  if (geometry.beam == Beam::kCone) report.set("center_row", unbinned_place(geometry.axis_row(), factor));
  report.set("lean_deg", misplacement.lean_deg);

  return {misplacement, sinograms.stripe_radius, options.correction.keep_rings};
}

}  // namespace voxelmill
