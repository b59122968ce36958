#include "voxelmill/tomo/correct/spoiled_references.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/tomo/geometry/row_sample.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// The mean of each frame, with its brightest pixels held down. It is NaN for a frame without measurements, and for a
/// blank one among frames that have noise.
std::vector<double> frame_levels(const StagePtr& stack, float saturation) {
  std::vector<double> levels(stack->layout().shape[0], NAN), ranges(levels.size());
  for_each_sampled_frame(stack, {.device = "cpu"}, [&](int64_t frame, const Array& rows) {
    std::vector<double> values(rows.data<float>(), rows.data<float>() + rows.count());
    std::erase_if(values, [&](double value) { return !std::isfinite(value) || value == saturation; });
    if (values.empty()) return;
    const double top = quantile(values, 0.9);
    double sum = 0;
    for (const double value : values) sum += std::min(value, top);
    levels[frame] = sum / static_cast<double>(values.size());
    ranges[frame] = top - std::ranges::min(values);
  });
  // The darks of a photon counter are blank by right, and then outnumber the lit ones.
  const auto blank = std::ranges::count(ranges, 0.0);
  for (size_t frame = 0; frame < levels.size() && 2 * blank < std::ssize(levels); ++frame) {
    if (ranges[frame] == 0) levels[frame] = NAN;
  }
  return levels;
}

/// The values that pass a test, and NaN in place of the others.
std::vector<double> only_those(std::vector<double> values, const std::function<bool(size_t)>& passes) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = passes(i) ? values[i] : NAN;
  return values;
}

bool is_like(double level, const std::vector<double>& others, double least_leeway) {
  return std::abs(level - median_of(others)) <= std::max(least_leeway, 5 * spread_of(others));
}

/// None, rather than all.
Shape failing(size_t count, const std::function<bool(size_t)>& is_sound) {
  Shape spoiled;
  for (size_t frame = 0; frame < count; ++frame) {
    if (!is_sound(frame)) spoiled.push_back(static_cast<int64_t>(frame));
  }
  return spoiled.size() == count ? Shape() : spoiled;
}

}  // namespace

SpoiledReferences spoiled_references(const StagePtr& flats, const StagePtr& darks, const std::vector<double>& places,
                                     const std::vector<double>& exposures, float saturation) {
  if (places.size() == 1 && (!darks || darks->layout().shape[0] == 1)) return {};
  SpoiledReferences spoiled;
  std::vector<double> beams = frame_levels(flats, saturation);
  double dark_level = 0;
  if (darks) {
    const std::vector<double> levels = frame_levels(darks, saturation);
    const double least = quantile(levels, 0), beam = quantile(beams, 1) - least;
    if (!(beam > 0)) return {};
    const std::vector<double> unlit = only_those(levels, [&](size_t i) { return levels[i] < least + 0.25 * beam; });
    dark_level = median_of(unlit);
    spoiled.darks = failing(levels.size(), [&](size_t i) { return is_like(unlit[i], unlit, 0.003 * beam); });
  }
  for (size_t i = 0; i < beams.size(); ++i) beams[i] = (beams[i] - dark_level) / exposures[i];
  const double brightest = quantile(beams, 1);
  const std::vector<double> lit = only_those(beams, [&](size_t i) { return beams[i] > 0.2 * brightest; });
  spoiled.flats = failing(beams.size(), [&](size_t i) {
    const std::vector<double> group = only_those(lit, [&](size_t other) { return places[other] == places[i]; });
    return is_like(lit[i], group, 0.05 * median_of(group));
  });
  return spoiled;
}

}  // namespace voxelmill::tomo
