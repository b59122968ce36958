#include "voxelmill/jobs/recon/screening.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/tomo/correct/air.hpp"
#include "voxelmill/tomo/correct/spoiled_views.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {
namespace {

/// `positions` rise, and count among the views that are still kept.
void drop_views(ScreenedViews& views, const Shape& positions) {
  require(positions.size() < views.kept.size(),
          "no view is left to reconstruct from: all are left out, or have no light beyond the dark");
  for (auto position = positions.rbegin(); position != positions.rend(); ++position) {
    views.kept.erase(views.kept.begin() + *position);
    views.survey.erase(views.survey.begin() + *position);
  }
}

void drop_spoiled(ScreenedViews& views, const Shape& positions, std::string_view fault) {
  Shape spoiled;
  for (const int64_t position : positions) spoiled.push_back(views.kept[position]);
  drop_views(views, positions);
  if (!spoiled.empty()) warn(fmt::format("views {} are left out: {}", fault, tomo::runs_text(spoiled)));
}

/// `gains` has an entry for each view that is kept.
void divide_out(ScreenedViews& views, const std::vector<double>& gains) {
  for (size_t at = 0; at < views.kept.size(); ++at) {
    views.gains[views.kept[at]] *= gains[at];
    views.survey[at].divide_by(gains[at]);
  }
}

std::vector<double> of_kept(const ScreenedViews& views, const std::vector<double>& values) {
  std::vector<double> kept;
  for (const int64_t view : views.kept) kept.push_back(values[view]);
  return kept;
}

/// A monitor that makes the views flicker more than they do does not measure their beam, and only its median counts.
std::vector<double> trusted_exposures(const tomo::Survey& survey, std::vector<double> exposures) {
  double unrest = 0, divided_unrest = 0;
  for (size_t view = 1; view < survey.size(); ++view) {
    const double change = std::log(survey[view].mean / survey[view - 1].mean);
    if (!std::isfinite(change)) continue;
    unrest += std::abs(change);
    divided_unrest += std::abs(change - std::log(exposures[view] / exposures[view - 1]));
  }
  if (divided_unrest > 1.5 * unrest + 1e-3 * static_cast<double>(survey.size()))
    exposures.assign(exposures.size(), tomo::median_of(exposures));
  return exposures;
}

double brightest_transmission(const tomo::Survey& survey) {
  std::vector<double> least;
  for (const tomo::ViewSurvey& view : survey) {
    const std::vector<float>& blocks = view.blocks[view.blocks.size() / 2];
    least.push_back(tomo::quantile({blocks.begin(), blocks.end()}, 0.1));
  }
  return std::exp(-tomo::median_of(least));
}

/// Gives what the views were normalised by.
std::string normalize_views(const ScanCorrection& options, ScreenedViews& views, const std::vector<double>& exposures) {
  std::string source = "none";
  if (options.normalize == "none") return source;
  const std::vector<double> own = of_kept(views, exposures);
  if (options.normalize != "air" && std::ranges::any_of(own, [](double gain) { return std::abs(gain - 1) > 1e-6; })) {
    divide_out(views, options.normalize == "auto" ? trusted_exposures(views.survey, own) : own);
    source = "exposure";
  }
  if (options.normalize == "exposure") return source;
  const std::optional<tomo::Air> air = options.open_beam.empty() ? find_air(views.survey) : named_air(views.survey);
  require(air || options.normalize != "air",
          "normalize is air, but none was found beside the sample; name its bins with --open-beam");
  const std::vector<double> gains = air ? gains_from(*air) : std::vector<double>();
  if (gains.empty()) return source;
  divide_out(views, gains);
  Shape faint;
  const double usual = tomo::quantile(gains, 0.9);
  for (int64_t at = 0; options.screen && at < std::ssize(gains); ++at) {
    if (gains[at] < 0.1 * usual) faint.push_back(at);
  }
  drop_spoiled(views, faint, "with under a tenth of the beam");
  return "air";
}

void report_beam(const ScreenedViews& views, const std::string& source, Report& report) {
  report.set("normalized_by", source);
  if (source == "none") return;
  const std::vector<double> gains = of_kept(views, views.gains);
  const auto [low, high] = std::ranges::minmax(gains);
  report.set("beam_range", std::vector{low, high});
  report.notes.push_back(fmt::format("views had {:.3g} to {:.3g} times the flats' beam, and are normalised by {}", low,
                                     high, source == "air" ? "the air beside the sample" : "the file's exposures"));
  report.charts.push_back({"The beam, relative to the flats'", "view that is used", {{"beam", gains}}});
}

}  // namespace

ScreenedViews screen_views(const ScanCorrection& options, const std::string& data, tomo::Survey survey,
                           const std::vector<double>& exposures, const std::vector<double>& angles_deg,
                           Report& report) {
  const int64_t count = std::ssize(survey);
  Chart means{"The mean of each view; those that were left out are red", "view", {{"mean"}}};
  for (const tomo::ViewSurvey& view : survey) means.lines[0].values.push_back(view.mean);
  ScreenedViews views{index_range(0, count), std::vector(count, 1.0), std::move(survey)};
  Shape unwanted = options.leave_out;
  std::ranges::sort(unwanted);
  unwanted.erase(std::unique(unwanted.begin(), unwanted.end()), unwanted.end());
  require(unwanted.empty() || unwanted.back() < count, "leave_out has view {}, but the views count from 0 to {}",
          unwanted.empty() ? 0 : unwanted.back(), count - 1);
  drop_views(views, unwanted);

  const bool has_beam = data == "counts" || data == "transmission";
  const double brightest = has_beam ? brightest_transmission(views.survey) : 1;
  require(data != "transmission" || !(brightest > 2),
          "data is transmission, but its values are counts of about {:.3g}, not shares of the beam up to 1; give "
          "--flat or --open-beam, or --data tilt-series for counts from an electron microscope",
          brightest);
  if (options.screen) {
    const bool is_of_light = has_beam || (data == "tilt-series" && tomo::is_of_counts(views.survey));
    drop_spoiled(views, unlit_views(views.survey, is_of_light), "without beam or without data");
  }
  if (has_beam) report_beam(views, normalize_views(options, views, exposures), report);
  if (options.screen && data != "tilt-series")
    drop_spoiled(views, outlying_views(views.survey, of_kept(views, angles_deg)), "that are unlike their neighbours");
  if (const double left = has_beam ? brightest_transmission(views.survey) : 1;
      left > 1.2 && options.normalize == "auto") {
    warn(
        fmt::format("the views are up to {:.3g} times as bright as the flats, and neither air nor the file says how "
                    "much beam they had, so the values are too low",
                    left));
  }

  Shape left_out;
  std::ranges::set_difference(index_range(0, count), views.kept, std::back_inserter(left_out));
  report.set("views_left_out", left_out);
  means.marked = left_out;
  report.charts.push_back(std::move(means));
  return views;
}

}  // namespace voxelmill
