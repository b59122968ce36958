#include "voxelmill/jobs/recon/shadows.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/jobs/recon/content.hpp"
#include "voxelmill/tomo/geometry/row_sample.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {
namespace {

/// A shadow is darker than what lies beside it by at least this attenuation, and this many times as dark.
constexpr double kLeastShadowStep = 0.3, kLeastShadowRatio = 2.5;
/// Its penumbra has ended where the attenuation falls by less than this from bin to bin.
constexpr double kPenumbraSlope = 0.003;

bool has_even_rows(const tomo::References& references) {
  for (int64_t first = 0; first < references.beams.count(); first += references.bins) {
    const float *beam = references.beams.data<float>() + first,
                *dark = references.dark.data<float>() + first % references.dark.count();
    for (int64_t bin = 1; bin < references.bins; ++bin) {
      if (!(std::abs(beam[bin] + dark[bin] - beam[0] - dark[0]) <= 1e-5 * std::abs(beam[0] + dark[0]))) return false;
    }
  }
  return true;
}

/// For each bin, the attenuation of the mean view in its brighter rows.
std::vector<double> attenuation_across(const Array& view, const tomo::References& references) {
  std::vector<std::vector<double>> columns(references.bins);
  std::vector<float> line(references.bins);
  for (const int64_t row : tomo::sampled_rows({1, view.shape(0), view.shape(1)})) {
    references.divide_row(0, row, view[row].data<float>(), line.data());
    for (int64_t bin = 0; bin < references.bins; ++bin) columns[bin].push_back(line[bin]);
  }
  std::vector<double> profile;
  profile.reserve(columns.size());
  for (const std::vector<double>& column : columns)
    profile.push_back(-std::log(std::max(tomo::quantile(column, 0.75), 1e-3)));
  return profile;
}

/// The bins of the shadow at the start of a profile, or 0.
int64_t shadow_width(const std::vector<double>& profile) {
  const int64_t bins = std::ssize(profile), penumbra = 3 + bins / 100;
  double lightest = profile[0];
  for (int64_t last = 0; last < bins / 4; ++last) {
    lightest = std::min(lightest, profile[last]);
    // A shadow is level. What grows lighter on the way in is a round sample on an axis near the edge.
    if (lightest < 0.8 * profile[0]) break;
    const double beside = profile[last + penumbra];
    if (!(lightest - beside > kLeastShadowStep && lightest > kLeastShadowRatio * beside)) continue;
    int64_t width = last + 1;
    const auto is_shaded = [&](int64_t bin) {
      return profile[bin] > beside + kLeastShadowStep || profile[bin] - profile[bin + 1] > kPenumbraSlope;
    };
    while (width < last + 4 * penumbra && is_shaded(width)) ++width;
    return width;
  }
  return 0;
}

}  // namespace

void mask_shadows(const StagePtr& views, tomo::References& references, const Execution& execution, Report& report) {
  const int64_t bins = references.bins;
  if (bins < 32 || !has_even_rows(references)) return;
  const std::vector<double> profile = attenuation_across(typical_view(views, execution), references);
  Shape shaded = index_range(0, shadow_width(profile));
  for (int64_t bin = bins - shadow_width({profile.rbegin(), profile.rend()}); bin < bins; ++bin) shaded.push_back(bin);
  report.set("bins_in_shadow", shaded);
  if (shaded.empty()) return;
  warn("bins that lie in a shadow in every view are filled in: " + tomo::runs_text(shaded));
  for (int64_t first = 0; first < references.beams.count(); first += bins) {
    for (const int64_t bin : shaded) references.beams.data<float>()[first + bin] = NAN;
  }
}

}  // namespace voxelmill
