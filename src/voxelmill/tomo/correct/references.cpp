#include "voxelmill/tomo/correct/references.hpp"

#include <algorithm>
#include <map>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/correct/spoiled_references.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// A number, a frame or a stack of them as a stack.
StagePtr stack_of(const LazyImage& image, const Shape& frame, const char* name) {
  const StagePtr given = stage_of_lazy(image);
  const Shape& shape = given->layout().shape;
  if (shape.empty()) {
    const Array even = Array::empty(DType::kF32, frame);
    std::fill_n(even.data<float>(), even.count(),
                *evaluate(cast(given, DType::kF32), {.device = "cpu"}).data.data<float>());
    return stack_of(even, frame, name);
  }
  const bool fits =
      shape == frame || (shape.size() == frame.size() + 1 && Shape(shape.begin() + 1, shape.end()) == frame);
  require(fits && element_count(shape) > 0, "{} has shape {}; it must be a number, one frame of {}, or a stack of them",
          name, to_text(shape), to_text(frame));
  if (shape != frame) return relabel(given, {default_axes(given->layout().ndim())});
  Shape one = frame;
  one.insert(one.begin(), 1);
  return stage_of(Image(open_device("cpu").queue().resident(evaluate(given, {.device = "cpu"}).data).reshape(one)));
}

float largest_of(DType type) {
  if (!is_integer(type)) return NAN;
  const bool has_sign = name_of(type).starts_with("int");
  return static_cast<float>(std::exp2(8 * size_of(type) - (has_sign ? 1 : 0)) - 1);
}

/// The mean of each pixel's measurements in some frames. A pixel without any keeps what the last frame has.
Array mean_of_measured(const StagePtr& stack, const Shape& frames, float saturation, float invalid) {
  const Execution on_cpu{.device = "cpu"};
  const Job job(on_cpu);
  Queue& queue = prepared_queue(*stack, on_cpu);
  const Shape& shape = stack->layout().shape;
  Array mean = Array::empty(DType::kF32, {rows_of(shape) * shape.back()});
  std::vector<double> sums(mean.count());
  std::vector<int> counts(mean.count());
  for (const int64_t index : frames) {
    const Array frame = scan_part(queue, *stack, index, 1, 0, rows_of(shape));
    parallel_for(mean.count(), 1 << 16, [&](int64_t first, int64_t end) {
      for (int64_t pixel = first; pixel < end; ++pixel) {
        const float value = frame.data<float>()[pixel];
        if (std::isfinite(value) && value != saturation && value != invalid) sums[pixel] += value, ++counts[pixel];
        if (index != frames.back()) continue;
        mean.data<float>()[pixel] = counts[pixel] > 0 ? static_cast<float>(sums[pixel] / counts[pixel]) : value;
      }
    });
  }
  return mean;
}

/// At most some ten thousand pixels, from all over.
std::vector<double> some_pixels(const Array& frames) {
  std::vector<double> values;
  const int64_t stride = frames.count() / 16384 * 2 + 1;
  for (int64_t pixel = 0; pixel < frames.count(); pixel += stride) values.push_back(frames.data<float>()[pixel]);
  return values;
}

/// The value that marks a flat's gaps and saturated pixels: the largest of the type, or of a camera of 12 bits or
/// more whose frames were saved in a wider one. There is none if the beam itself rises to that value, since what
/// lies behind the sample is then still measured.
float saturation_of(const Array& flat, float of_type) {
  const std::span<const float> pixels(flat.data<float>(), flat.count());
  float top = 0;
  for (const float pixel : pixels) top = std::isfinite(pixel) ? std::max(top, pixel) : top;
  const auto count = std::ranges::count(pixels, top);
  int exponent = 0;
  const bool is_all_ones = top >= 4095 && std::frexp(top + 1, &exponent) == 0.5F;
  if (top != of_type && (!is_all_ones || (count < 2 && top < 65535))) return of_type;
  std::vector<double> others = some_pixels(flat);
  std::erase(others, top);
  if (quantile(others, 0.999) < 0.97 * top) return top;
  const double share = static_cast<double>(count) / static_cast<double>(flat.count());
  if (share > 0.01 && share < 1)
    warn(fmt::format("the flat is saturated in {:.0f}% of its pixels, where attenuation comes out too low",
                     100 * share));
  return NAN;
}

/// With each that is no reading replaced by their median. None if there is no reading.
std::vector<double> sound_exposures(std::vector<double> exposures, int64_t count) {
  for (double& exposure : exposures) exposure = exposure > 0 ? exposure : NAN;
  const double usual = median_of(exposures);
  if (std::ssize(exposures) != count || std::isnan(usual)) return {};
  for (double& exposure : exposures) exposure = std::isfinite(exposure) ? exposure : usual;
  return exposures;
}

Shape frames_but(int64_t count, const Shape& left_out) {
  Shape frames = index_range(0, count);
  std::erase_if(frames, [&](int64_t frame) { return std::ranges::binary_search(left_out, frame); });
  return frames;
}

/// The level that a lit pixel exceeds. Throws if the beam is lost in the noise of the dark.
float faintest_beam(const Array& beams) {
  const std::vector<double> pixels = some_pixels(beams);
  const double bright = quantile(pixels, 0.9);
  require(bright > 0 && bright > -2 * quantile(pixels, 0.1),
          "the flat is no brighter than the dark; are they swapped, or was the shutter in the wrong state?");
  return static_cast<float>(0.002 * bright);
}

}  // namespace

References::References(const Layout& views, const AttenuationOptions& options) : bins(views.shape.back()) {
  const Shape frame(views.shape.begin() + 1, views.shape.end());
  const StagePtr flats = stack_of(options.flat, frame, "flat");
  const StagePtr darks = options.dark ? stack_of(options.dark, frame, "dark") : nullptr;
  const int64_t count = flats->layout().shape[0], pixels = element_count(frame);
  require(options.flat_at.empty() || std::ssize(options.flat_at) == count,
          "flat_at has {} places, but there are {} flats", options.flat_at.size(), count);
  const bool are_own = views.scan && views.scan->flats && options.flat.stage == views.scan->flats;
  std::vector<double> exposures = are_own ? sound_exposures(views.scan->flat_exposures, count) : std::vector<double>();
  exposure = median_of(exposures);
  exposures.resize(count, 1.0);
  const double usual_exposure = median_of(exposures);
  saturation = static_cast<float>(options.saturation.value_or(largest_of(views.dtype)));
  if (saturation == 0) saturation = NAN;
  // Photon counters that store signed counts mark their gaps with −1.
  invalid = static_cast<float>(views.invalid_value.value_or(views.dtype == DType::kI32 ? -1 : NAN));

  const std::vector<double> places = options.flat_at.empty() ? std::vector<double>(count) : options.flat_at;
  if (options.screen) {
    SpoiledReferences spoiled = spoiled_references(flats, darks, places, exposures, saturation);
    spoiled_flats = std::move(spoiled.flats);
    spoiled_darks = std::move(spoiled.darks);
  }
  for (const auto& [name, frames] : {std::pair("flats", &spoiled_flats), std::pair("darks", &spoiled_darks)}) {
    if (!frames->empty()) warn(fmt::format("{} that are unlike the others are left out: {}", name, runs_text(*frames)));
  }
  dark = darks ? mean_of_measured(darks, frames_but(darks->layout().shape[0], spoiled_darks), saturation, invalid)
               : Array::zeros(DType::kF32, {pixels});

  std::map<double, Shape> groups;
  for (const int64_t index : frames_but(count, spoiled_flats)) groups[places[index]].push_back(index);
  beams = Array::empty(DType::kF32, {std::ssize(groups), pixels});
  for (const auto& [place, members] : groups) {
    const Array flat = mean_of_measured(flats, members, saturation, invalid);
    if (taken_at.empty() && !options.saturation) saturation = saturation_of(flat, saturation);
    double total = 0;
    for (const int64_t member : members) total += exposures[member] / usual_exposure;
    const auto scale = static_cast<float>(static_cast<double>(members.size()) / total);
    float* beam = beams[std::ssize(taken_at)].data<float>();
    masked_pixels = 0;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const float value = flat.data<float>()[pixel];
      const bool is_masked = !std::isfinite(value) || value == saturation || value == invalid;
      beam[pixel] = is_masked ? NAN : (value - dark.data<float>()[pixel]) * scale;
      masked_pixels += is_masked ? 1 : 0;
    }
    taken_at.push_back(place);
  }

  faintest = faintest_beam(beams);
  const auto lit =
      std::count_if(beams.data<float>(), beams.data<float>() + pixels, [&](float beam) { return beam > faintest; });
  const double unlit = static_cast<double>(pixels - lit - masked_pixels) / static_cast<double>(pixels);
  if (unlit > 0.05) {
    warn(fmt::format("the flat is no brighter than the dark in {:.0f}% of its pixels, which are filled in",
                     100 * unlit));
  }
}

double References::place_of(int64_t view) const {
  const double at = std::clamp(static_cast<double>(view), taken_at.front(), taken_at.back());
  const auto earlier = std::upper_bound(taken_at.begin(), taken_at.end(), at) - 1;
  const double blend = at == *earlier ? 0 : (at - earlier[0]) / (earlier[1] - earlier[0]);
  return static_cast<double>(earlier - taken_at.begin()) + blend;
}

void References::divide_row(int64_t view, int64_t row, const float* counts, float* transmission) const {
  const double place = place_of(view);
  const auto blend = static_cast<float>(place - std::floor(place));
  const float* earlier = beams.data<float>() + static_cast<int64_t>(place) * dark.count() + row * bins;
  const float* later = earlier + (blend > 0 ? dark.count() : 0);
  const float* offset = dark.data<float>() + row * bins;
  for (int64_t bin = 0; bin < bins; ++bin) {
    const float beam = earlier[bin] + blend * (later[bin] - earlier[bin]);
    const bool is_measured = beam > faintest && counts[bin] != saturation && counts[bin] != invalid;
    transmission[bin] = is_measured ? (counts[bin] - offset[bin]) / beam : NAN;
  }
}

Shape References::unlit_rows() const {
  Shape rows;
  for (int64_t row = 0; row < dark.count() / bins; ++row) {
    const float* beam = beams.data<float>() + row * bins;
    if (std::none_of(beam, beam + bins, [&](float value) { return value > faintest; })) rows.push_back(row);
  }
  return rows;
}

std::vector<double> References::relative_exposures(const Layout& views) const {
  std::vector<double> own = views.scan ? sound_exposures(views.scan->exposures, views.shape[0]) : std::vector<double>();
  // Flats from elsewhere are taken to be exposed like most views.
  const double unit = std::isnan(exposure) ? median_of(own) : exposure;
  for (double& value : own) value /= unit;
  own.resize(views.shape[0], 1.0);
  return own;
}

std::string runs_text(const Shape& indices) {
  constexpr size_t kMostRuns = 12;
  std::vector<std::string> runs;
  for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
    while (end < indices.size() && indices[end] == indices[end - 1] + 1) ++end;
    if (runs.size() == kMostRuns) return fmt::format("{} and {} more", join(runs, ", "), indices.size() - first);
    runs.push_back(end == first + 1 ? std::to_string(indices[first])
                                    : fmt::format("{} to {}", indices[first], indices[end - 1]));
  }
  return join(runs, ", ");
}

}  // namespace voxelmill::tomo
