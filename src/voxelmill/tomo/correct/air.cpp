#include "voxelmill/tomo/correct/air.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

constexpr int64_t kTrendReach = 12;

/// One end of one row, through the views.
struct RowEnd {
  std::vector<double> levels;       ///< Of the outermost lit block.
  std::vector<double> slopes;       ///< The next block less that one.
  std::vector<double> long_slopes;  ///< The same for each block, over the next three.
  std::vector<double> shades;       ///< That block less the row's brightest.
  std::vector<double> depths;       ///< The row's darkest block less that one.
};

RowEnd end_of_row(const Survey& survey, size_t row, bool is_right) {
  RowEnd end;
  for (const ViewSurvey& view : survey) {
    std::vector<float> blocks = view.blocks[row];
    std::erase_if(blocks, [](float block) { return !std::isfinite(block); });
    if (blocks.size() < 8) blocks.assign(4, NAN);
    if (is_right) std::ranges::reverse(blocks);
    end.levels.push_back(blocks[0]);
    end.slopes.push_back(blocks[1] - blocks[0]);
    end.long_slopes.push_back((blocks[3] - blocks[0]) / 3);
    end.shades.push_back(blocks[0] - std::ranges::min(blocks));
    end.depths.push_back(std::ranges::max(blocks) - blocks[0]);
  }
  return end;
}

/// Replaces each NaN by the line between the nearest values. There must be some.
void bridge_unknown(std::vector<double>& values) {
  const auto is_known = [](double value) { return std::isfinite(value); };
  for (auto at = values.begin(); at != values.end(); ++at) {
    if (is_known(*at)) continue;
    const auto next = std::find_if(at, values.end(), is_known);
    if (next == values.end()) {
      *at = at[-1];
    } else {
      *at = at == values.begin() ? *next : std::lerp(at[-1], *next, 1 / static_cast<double>(next - at + 1));
    }
  }
}

std::vector<double> trend_of(const std::vector<double>& values, int64_t reach) {
  std::vector<double> trend;
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    trend.push_back(median_of({values.begin() + std::max<int64_t>(at - reach, 0),
                               values.begin() + std::min<int64_t>(at + reach + 1, std::ssize(values))}));
  }
  return trend;
}

}  // namespace

std::optional<Air> find_air(const Survey& survey) {
  std::vector<std::vector<double>> clear(survey.size());
  std::vector<double> noises, slopes, long_slopes;
  double depth = 0;
  for (size_t index = 0; index < 2 * survey[0].blocks.size(); ++index) {
    const RowEnd end = end_of_row(survey, index / 2, index % 2 == 1);
    const double noise = spread_of(steps_of(end.slopes)) / 2;
    // Where the sample reaches the end it raises the slope, so the lowest quarter is judged.
    const double quartile = quantile(end.slopes, 0.25), slope = std::min(median_of(end.slopes), quartile + noise);
    if (!(noise < 0.1 && quartile - quantile(end.slopes, 0.05) < 1.6 * std::numbers::sqrt2 * noise + 1e-3)) continue;
    if (std::abs(slope) > 5 * noise + 0.03) continue;
    size_t count = 0;
    for (size_t view = 0; view < survey.size(); ++view) {
      if (!(std::abs(end.slopes[view] - slope) < 5 * noise + 0.002 && end.shades[view] < 6 * noise + 0.06)) continue;
      clear[view].push_back(end.levels[view]);
      ++count;
    }
    if (count == 0) continue;
    noises.push_back(noise);
    slopes.push_back(slope);
    long_slopes.push_back(median_of(end.long_slopes));
    depth = std::max(depth, median_of(end.depths) - 3 * noise);
  }
  const auto hidden = std::ranges::count_if(clear, [](const std::vector<double>& levels) { return levels.empty(); });
  if (4 * hidden >= 3 * std::ssize(survey)) return std::nullopt;
  Air air;
  for (std::vector<double>& levels : clear) {
    const double darkest = quantile(levels, 0.25) + 4 * median_of(noises) + 0.02;
    std::erase_if(levels, [&](double level) { return level > darkest; });
    air.levels.push_back(median_of(levels));
  }
  bridge_unknown(air.levels);
  const double root = std::sqrt(static_cast<double>(noises.size()));
  air.noise = 1.25 * median_of(noises) / root;

  // The slope at the edge, kept up to the middle, is the rise. For a cylinder of radius R that is seen out to u, that
  // is u² / (R² − u²) of the edge's level, and twice the depth.
  const double half_width = static_cast<double>(survey[0].blocks[0].size()) / 2;
  const auto rise = [&](const std::vector<double>& each, double errors) {
    return half_width * (median_of(each) + errors * spread_of(each) / root);
  };
  // Ends that are always darker than the flats may as well be an even matrix, and must be shown to be level.
  const double least = quantile(air.levels, 0.02);
  const bool is_plain =
      std::min(rise(slopes, 2), rise(long_slopes, 1)) < 0.02 * least + 0.03 && 10 * hidden < std::ssize(survey);
  const bool is_level = rise(slopes, -3) < 0.5 * depth && (least < 0.03 || is_plain);
  if (!is_level || depth <= 0.02) return std::nullopt;

  // A change of the beam shows in the whole view. One that shows only at the ends is a faint sample that reaches them.
  std::vector<double> masses;
  for (const ViewSurvey& view : survey) masses.push_back(median_of(view.masses));
  const auto range = [](const std::vector<double>& values) { return quantile(values, 1) - quantile(values, 0); };
  if (range(masses) < 0.5 * range(trend_of(air.levels, kTrendReach)))
    air.levels.assign(survey.size(), quantile(air.levels, 0.25));
  return air;
}

Air named_air(const Survey& survey) {
  Air air;
  for (const ViewSurvey& view : survey) air.levels.push_back(view.open_beam);
  if (std::isnan(median_of(air.levels))) return {std::vector<double>(survey.size())};
  bridge_unknown(air.levels);
  return air;
}

std::vector<double> gains_from(const Air& air) {
  std::vector<double> gains = trend_of(air.levels, kTrendReach);
  bool matters = false;
  std::vector<double> flicker;
  for (size_t view = 0; view < gains.size(); ++view) flicker.push_back(air.levels[view] - gains[view]);
  const bool flickers = spread_of(flicker) > 2 * air.noise;
  for (size_t view = 0; view < gains.size(); ++view) {
    const bool is_own = flickers || std::abs(flicker[view]) > 6 * air.noise;
    const double level = is_own ? air.levels[view] : gains[view];
    matters = matters || std::abs(level) > 0.003 + 1.5 * air.noise;
    gains[view] = std::exp(-level);
  }
  return matters ? gains : std::vector<double>();
}

}  // namespace voxelmill::tomo
