#include "voxelmill/jobs/recon/axis.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/jobs/recon/translations.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/directions.hpp"
#include "voxelmill/tomo/geometry/lean.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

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
    report_.set("direction", "reversed");
    report_.notes.push_back(fmt::format(
        "the sample turned against its angles, which are negated: opposite rays agree at {:.2f}, not {:.2f}",
        fit.agreement, fit.other_agreement));
  }

  void follow_lean(tomo::Misplacement& misplacement) {
    const std::optional<tomo::Lean> lean = tomo::find_lean(straightened(plain_, misplacement), geometry_, execution_);
    if (!lean) return;
    if (std::isfinite(lean->error_deg)) {
      report_.set("measured_lean_deg", lean->degrees);
      report_.set("lean_error_deg", lean->error_deg);
      report_.charts.push_back({"The lean: how badly opposite views fit each",
                                "degrees",
                                {{"mismatch, relative to the least", lean->misfits}},
                                {},
                                lean->tried_deg});
    }
    if (!lean->matters) return;
    misplacement.lean_deg = lean->degrees;
    misplacement.center = is_given_ ? geometry_.axis_bin() : lean->center;
    report_.notes.push_back(
        fmt::format("the axis leans by {:.3f}° ± {:.3f}°, which is undone", lean->degrees, lean->error_deg));
    fit(misplacement, false);
  }

  std::optional<Center> found;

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

}  // namespace

StagePtr AxisCorrection::apply(StagePtr cleaned, double center) const {
  if (stripe_radius > 0) {
    const double middle_row = static_cast<double>(tomo::rows_of(cleaned->layout().shape) - 1) / 2;
    const double lower = std::tan(radians(misplacement.lean_deg)) * (middle_row - misplacement.center_row);
    cleaned = remove_stripes(cleaned, {.radius = stripe_radius,
                                       .keep_rings = keeps_rings,
                                       .center = center + lower,
                                       .lean_deg = misplacement.lean_deg});
  }
  return straightened(cleaned, misplacement);
}

AxisCorrection settle_axis(const ScanCorrection::Sinograms& sinograms, Geometry& geometry, const ScanGeometry& given,
                           const ReconOptions& options, const Execution& execution, Report& report) {
  const int factor = options.correction.bin;
  const double middle_row = static_cast<double>(tomo::rows_of(sinograms.plain->layout().shape) - 1) / 2;
  tomo::Misplacement misplacement = translations_of(sinograms.plain, geometry, given.translations, execution, report);
  misplacement.lean_deg = given.lean_deg.value_or(0);
  misplacement.center = geometry.axis_bin();
  misplacement.center_row = geometry.beam == Beam::kCone ? geometry.axis_row() : middle_row;
  if (given.direction == "reversed") reverse_angles(geometry);
  report.set("direction", given.direction == "reversed" ? "reversed" : "given");

  AxisSearch search(sinograms.plain, geometry, execution, report);
  if (has_opposite_views(geometry) && (geometry.bins >= 8 || !geometry.center)) {
    search.fit(misplacement, given.direction == "auto" && geometry.beam != Beam::kParallel);
    if (!given.lean_deg) search.follow_lean(misplacement);
  }
  // Across a gap, a poor fit is worth less than a guess.
  if (search.found && search.found->confidence < 0.25 && !tomo::Directions(geometry).ends_meet()) {
    search.found.reset();
    geometry.center.reset();
  }
  if (!geometry.center && options.sweep.empty())
    guess_center(sinograms, straightened(sinograms.plain, misplacement), geometry, factor, execution);
  const double center = unbinned_place(geometry.axis_bin(), factor);
  if (search.found) {
    if (options.sweep.empty()) tomo::warn_if_doubtful({center, search.found->confidence});
    report.charts.push_back(center_chart(*search.found, factor));
    report.set("center_confidence", search.found->confidence);
    report.notes.push_back(fmt::format("centre {:.2f}, with confidence {:.2f}", center, search.found->confidence));
  }
  report.set("center", center);
  report.set("lean_deg", misplacement.lean_deg);

  return {misplacement, sinograms.stripe_radius, options.correction.keep_rings};
}

}  // namespace voxelmill
