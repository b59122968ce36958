#include "voxelmill/jobs/recon/correction.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/jobs/recon/content.hpp"
#include "voxelmill/jobs/recon/screening.hpp"
#include "voxelmill/jobs/recon/shadows.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/tomo/correct/filling.hpp"
#include "voxelmill/tomo/correct/paganin.hpp"
#include "voxelmill/tomo/correct/scan_ends.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {
namespace {

/// How many frames phase retrieval takes at once. It needs several times their size.
int64_t phase_batch(const Shape& scan, const Execution& execution) {
  constexpr int64_t kMostBytes = 16 << 20;
  const int64_t bytes = execution.memory_bytes > 0 ? std::min(execution.memory_bytes / 64, kMostBytes) : kMostBytes;
  return std::max<int64_t>(bytes / (4 * scan[1] * scan[2]), 1);
}

StagePtr without_references(const StagePtr& views) {
  return with_scan(views, [](Scan& scan) { scan.lose_references("the views are taken as they are"); });
}

/// A tilt series has no open beam, so each view is taken relative to its own mean. Where counts are few, or the mean
/// was already subtracted, the logarithm gives way to its tangent.
StagePtr tilt_contrast(const StagePtr& views, const ScreenedViews& screened) {
  const Shape& shape = views->layout().shape;
  std::vector<double> levels(shape[0], NAN);
  bool are_plentiful = true;
  for (size_t at = 0; at < screened.kept.size(); ++at) {
    levels[screened.kept[at]] = screened.survey[at].mean;
    are_plentiful = are_plentiful && screened.survey[at].mean > 4 * screened.survey[at].deviation;
  }
  const double usual = tomo::median_of(levels);
  for (double& level : levels) level = std::isfinite(level) ? level : usual;
  if (are_plentiful) {
    for (double& level : levels) level /= usual;
    const tomo::References beam(views->layout(), {.flat = even_frame(shape, usual), .saturation = 0});
    return attenuation_with(views, beam, levels, 0, true);
  }
  const bool are_counts = tomo::is_of_counts(screened.survey);
  std::vector<float> scales, offsets;
  for (const double level : levels) {
    scales.push_back(static_cast<float>(are_counts && level > 0 ? -1 / level : -1));
    offsets.push_back(static_cast<float>(-level * scales.back()));
  }
  return tomo::filled_in_and_scaled(without_references(views), scales, offsets);
}

/// For each row, itself; or within a gap between a detector's modules, the nearest row that is lit.
Shape rows_across_gaps(const Shape& unlit, int64_t rows, Report& report) {
  constexpr int64_t kWidestGap = 64;
  Shape sources = index_range(0, rows), filled;
  for (size_t first = 0, end = 1; first < unlit.size(); first = end++) {
    while (end < unlit.size() && unlit[end] == unlit[end - 1] + 1) ++end;
    const int64_t above = unlit[first] - 1, below = unlit[end - 1] + 1;
    if (above < 0 || below == rows || below - above > kWidestGap + 1) continue;
    for (int64_t row = above + 1; row < below; ++row) {
      sources[row] = row - above <= below - row ? above : below;
      filled.push_back(row);
    }
  }
  report.set("rows_filled_in", filled);
  if (!filled.empty()) warn("rows without a measurement repeat the nearest that has one: " + tomo::runs_text(filled));
  return sources;
}

/// What is done alike to every corrected view.
struct Framing {
  Shape rows;  ///< Empty if all stay.
  std::string flipped;
  int64_t factor = 1;

  StagePtr operator()(StagePtr views) const {
    const Shape shape = views->layout().shape;
    const int last = static_cast<int>(shape.size()) - 1;
    const auto reverse = [&](int axis) {
      Shape indices = index_range(0, shape[axis]);
      std::ranges::reverse(indices);
      views = select_along(views, axis, {indices});
    };
    if (last == 2 && !rows.empty()) views = select_along(views, 1, {.indices = rows, .map = AxisMap()});
    if (last == 2 && flipped.find('Y') != std::string::npos) reverse(1);
    if (flipped.find('X') != std::string::npos) reverse(last);
    return factor == 1 ? views : bin(views, {.factor = {std::min(factor, tomo::rows_of(shape)), factor}});
  }
};

PaganinOptions phase_options(const ScanCorrection& options, const Layout& layout, const Geometry& geometry,
                             Report& report) {
  require(layout.voxel_size_um.contains('X'),
          "phase retrieval needs the detector's pixel size; give bin_size and unit");
  const Scan scan = layout.scan.value_or(Scan());
  PaganinOptions phase{options.delta_beta, options.energy_kev ? options.energy_kev : scan.energy_kev,
                       options.distance_mm ? options.distance_mm : scan.distance_mm};
  if (phase.energy_kev) report.set("energy_kev", *phase.energy_kev);
  if (!phase.distance_mm) return phase;
  double& distance = *phase.distance_mm;
  report.set("distance_mm", distance);
  // A magnified sample propagates that many times as far in the detector's pixels, and as much less in its own.
  const bool is_parallel = geometry.beam == Beam::kParallel;
  distance *= is_parallel ? 1 / (1 + distance / scan.source_distance_mm.value_or(HUGE_VAL))
                          : geometry.bins_per_length() * geometry.bin_size;
  return phase;
}

}  // namespace

void ScanCorrection::describe(OptionList& list) {
  list.add("data", data, "What the scan holds")
      .one_of({"auto", "counts", "transmission", "attenuation", "tilt-series"});
  list.add("flat", flat, "Frames of the beam without the sample, in place of the scan's own");
  list.add("dark", dark, "Frames without the beam, in place of the scan's own");
  list.add("open_beam", open_beam,
           "In place of flats: the first bin that the sample never covers, and the one after the last")
      .length({2})
      .at_least(0);
  list.add("saturation", saturation,
           "The count that marks gaps and saturated pixels; the largest if not given, 0 for none");
  list.add("screen", screen, "Leave out views, flats and darks that are blank or unlike the others, and check the arc");
  list.add("leave_out", leave_out, "Views to leave out, counted from 0").at_least(0);
  list.add("normalize", normalize, "What tells each view's beam: the file's exposures, then air, unless one is named")
      .one_of({"auto", "air", "exposure", "none"});
  list.add("flip", flip, "The axes along which the detector stored its frames mirrored; the file's if auto")
      .one_of({"auto", "none", "X", "Y", "XY"});
  list.add("bin", bin, "Merge this many bins and rows, for a quick look. Centres stay in the detector's own bins")
      .at_least(1);
  list.add("outliers", outliers, "Replace lone pixels that are too bright by this share of the beam; 0 for none")
      .at_least(0);
  list.add("stripes", stripes, "The widest stripe to remove, in bins; 0 for none. 5 for counts and transmission")
      .at_least(0)
      .at_most(32);
  list.add("keep_rings", keep_rings, "Let stripe removal spare what is symmetric about the axis, such as a tube");
  list.add("delta_beta", delta_beta, "Retrieve the phase, for a material with this ratio of refraction to absorption")
      .above(0);
  list.add("energy_kev", energy_kev, "For phase retrieval; the file's if not given").above(0);
  list.add("distance_mm", distance_mm, "For phase retrieval, from sample to detector; the file's if not given")
      .above(0);
}

ScanCorrection::Sinograms ScanCorrection::apply(const StagePtr& views, const Geometry& geometry,
                                                const Execution& execution, Report& report) const {
  const Layout& layout = views->layout();
  const ScanContent content = content_of(*this, views, execution);
  report.set("data", content.data);
  const bool has_beam = static_cast<bool>(content.references.flat);
  require(delta_beta || !(energy_kev || distance_mm),
          "energy_kev and distance_mm are for phase retrieval, which needs delta_beta");
  require(!delta_beta || (has_beam && layout.ndim() == 3),
          "phase retrieval needs whole projections, as counts or transmission");

  Framing framing{.flipped = flip != "auto" ? flip : layout.scan.value_or(Scan()).flipped, .factor = bin};
  report.set("flip", framing.flipped.empty() ? "none" : framing.flipped);
  if (flip == "auto" && !framing.flipped.empty())
    report.notes.push_back(fmt::format("the detector is mirrored along {}, which is undone", framing.flipped));
  std::optional<tomo::References> references;
  if (has_beam) {
    references.emplace(layout, content.references);
    // Over a short arc, a part of the sample may stay at the edge.
    if (screen && coverage_of(geometry.angles_deg, 360).arc > 160) mask_shadows(views, *references, execution, report);
    framing.rows = rows_across_gaps(references->unlit_rows(), tomo::rows_of(layout.shape), report);
    report.set("flats_left_out", references->spoiled_flats);
    report.set("darks_left_out", references->spoiled_darks);
    report.set("masked_pixels", references->masked_pixels);
    if (references->masked_pixels > 0)
      report.notes.push_back(fmt::format("{} masked or saturated pixels are filled in", references->masked_pixels));
  }
  const ScreenedViews screened = screen_views(
      *this, content.data, survey_of(views, has_beam ? &*references : nullptr, open_beam, execution),
      has_beam ? references->relative_exposures(layout) : std::vector<double>(), geometry.angles_deg, report);

  Sinograms result{
      .kept = screened.kept,
      .stripe_radius = static_cast<int>(ceil_div(stripes.value_or(has_beam ? StripeOptions().radius : 0), bin)),
      .is_tilt_series = content.data == "tilt-series",
      .truncation = truncation_of(screened.survey)};
  if (screen) result.ends = judge_ends(screened.survey, tomo::with_views(geometry, screened.kept).angles_deg);
  if (framing.flipped.find('X') != std::string::npos) std::ranges::reverse(result.truncation);
  const auto divided = [&](double threshold, bool takes_log) {
    return framing(attenuation_with(views, *references, screened.gains, threshold, takes_log));
  };
  const auto kept_of = [&](const StagePtr& all, int64_t batch = INT64_MAX) {
    return select_along(all, 0, {.indices = screened.kept, .batch = batch});
  };
  if (!has_beam) {
    const StagePtr all =
        result.is_tilt_series ? tilt_contrast(views, screened) : tomo::filled_in(without_references(views));
    result.plain = result.cleaned = kept_of(framing(all));
    return result;
  }
  result.plain = kept_of(divided(0, true));
  result.cleaned = delta_beta
                       ? kept_of(paganin(divided(outliers, false), phase_options(*this, layout, geometry, report)),
                                 phase_batch(layout.shape, execution))
                       : kept_of(divided(outliers, true));
  return result;
}

}  // namespace voxelmill
