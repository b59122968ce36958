#include "voxelmill/filter/neighbourhood.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/extreme_rows.hpp"
#include "voxelmill/filter/gaussian.hpp"
#include "voxelmill/filter/taps.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

/// Each pass takes the result of the one before.
struct Passes {
  std::vector<Taps> whole;
  /// Passes along x that follow the last whole one row by row. For the CPU only.
  std::vector<Taps> by_rows;
};

StagePtr filter_by_passes(StagePtr input, std::string name, Shape halo, Passes on_gpu, Passes on_cpu, Merge merge) {
  WindowFilter filter{
      .name = std::move(name), .halo = std::move(halo), .scratch_bytes_per_element = on_gpu.whole.size() > 1 ? 8 : 0};
  for (const Taps& taps : on_gpu.whole) filter.nanoseconds_per_element += 0.15 * static_cast<double>(taps.size());
  filter.run = [on_gpu = std::move(on_gpu), on_cpu = std::move(on_cpu), merge](Queue& queue, const Array& in,
                                                                               const Array& out) {
    const auto& [whole, by_rows] = queue.on_cpu() ? on_cpu : on_gpu;
    const Shape shape{in.shape(0), -1, in.shape(-2), in.shape(-1)};
    Array source = in.reshape(shape);
    for (const Taps& taps : whole) {
      const bool is_last = &taps == &whole.back();
      const Array target = is_last ? out.reshape(shape) : queue.empty(in.dtype(), source.shape());
      if (is_last && !by_rows.empty()) return extreme_by_rows(source, target, taps, by_rows, merge);
      merge_taps(queue, source, target, taps, merge);
      source = target;
    }
  };
  return apply_filter(std::move(input), std::move(filter));
}

StagePtr filter_by_window(StagePtr input, const char* name, const Image& window, std::string_view option, Merge merge,
                          bool flip) {
  const Shape& shape = window.data.shape();
  require((shape.size() == 2 || shape.size() == 3) &&
              std::all_of(shape.begin(), shape.end(), [](int64_t n) { return n % 2 == 1; }) &&
              window.data.count() <= 1 << 22,
          "{} has shape {}; it must have 2 or 3 axes, each of odd length, and at most 2^22 values", option,
          to_text(shape));
  const Array values = Array::empty(DType::kF32, shape);
  evaluate(cast(stage_of(window.data), DType::kF32), {.device = "cpu", .out = values});
  const auto height = static_cast<int>(values.shape(-2)), width = static_cast<int>(values.shape(-1)),
             count = static_cast<int>(values.count());
  Taps taps;
  for (int i = 0; i < count; ++i) {
    const float weight = values.data<float>()[flip ? count - 1 - i : i];
    require(std::isfinite(weight), "{} holds {}; its values must be finite", option, weight);
    if (weight != 0)
      taps.push_back({i / width / height - count / width / height / 2, i / width % height - height / 2,
                      i % width - width / 2, weight});
  }
  require(!taps.empty(), "{} is all zeros", option);
  Shape halo = shape;
  for (int64_t& length : halo) length /= 2;
  return filter_by_passes(std::move(input), name, halo, {.whole = {taps}}, {.whole = {taps}}, merge);
}

/// Adds passes that together cover a radius along x, y or z (`axis` 0, 1 or 2), with at most `most` taps to a side.
/// Each lays the windows of the one before side by side, so a long window takes few taps.
void add_passes(std::vector<Taps>& passes, int axis, int radius, int most) {
  for (int covered = 0; covered < radius;) {
    const int spacing = 2 * covered + 1, further = std::min(radius - covered, most * spacing);
    Taps& taps = passes.emplace_back();
    for (int side = (further + spacing - 1) / spacing, k = -side; k <= side; ++k) {
      const int d = std::clamp(k * spacing, -further, further);
      taps.push_back({axis == 2 ? d : 0, axis == 1 ? d : 0, axis == 0 ? d : 0, 1});
    }
    covered += further;
  }
}

StagePtr extreme(StagePtr input, const char* name, const MorphologyOptions& options, Merge merge) {
  check_options(options);
  if (options.mask.data) return filter_by_window(std::move(input), name, options.mask, "mask", merge, false);
  const int radius = options.square.radius, axes = options.square.volume ? 3 : 2, most = radius <= 12 ? 12 : 4;
  Passes on_gpu, on_cpu;
  for (int axis = 0; axis < axes; ++axis) add_passes(on_gpu.whole, axis, radius, most);
  for (int axis = axes - 1; axis > 0; --axis) add_passes(on_cpu.whole, axis, radius, most);
  add_passes(on_cpu.by_rows, 0, radius, 2);
  return filter_by_passes(std::move(input), name, Shape(axes, radius), std::move(on_gpu), std::move(on_cpu), merge);
}

}  // namespace

void ConvolveOptions::describe(OptionList& list) {
  list.add("kernel", kernel, "Weights, with an odd length along each of 2 or 3 axes").required();
  list.add("flip", flip, "Reflect the kernel, as a convolution in the strict sense does");
}

void RadiusOptions::describe(OptionList& list) {
  list.add("radius", radius, "Half the width of the square window, in pixels").at_least(1).at_most(255);
  list.add("volume", volume, "Filter in 3D, across planes too");
}

void MorphologyOptions::describe(OptionList& list) {
  square.describe(list);
  list.add("mask", mask,
           "A window in place of the square: its nonzero entries, with an odd length along each of 2 or 3 axes");
}

StagePtr convolve(StagePtr input, const ConvolveOptions& options) {
  check_options(options);
  return filter_by_window(std::move(input), "convolve", options.kernel, "kernel", Merge::kWeightedSum, options.flip);
}

StagePtr box(StagePtr input, const RadiusOptions& options) {
  check_options(options);
  const std::vector<float> weights(options.radius + 1, 1.0F / static_cast<float>(2 * options.radius + 1));
  return separable_filter(std::move(input), "box", std::vector(options.volume ? 3 : 2, weights));
}

StagePtr binomial(StagePtr input, const RadiusOptions& options) {
  check_options(options);
  double weight = 1;
  for (int k = 1; k <= options.radius; ++k) weight *= (2.0 * k - 1) / (2 * k);
  std::vector<float> weights;
  for (int d = 0; d <= options.radius; ++d) {
    weights.push_back(static_cast<float>(weight));
    weight *= static_cast<double>(options.radius - d) / (options.radius + d + 1);
  }
  return separable_filter(std::move(input), "binomial", std::vector(options.volume ? 3 : 2, weights));
}

StagePtr erode(StagePtr input, const MorphologyOptions& options) {
  return extreme(std::move(input), "erode", options, Merge::kMinimum);
}
StagePtr dilate(StagePtr input, const MorphologyOptions& options) {
  return extreme(std::move(input), "dilate", options, Merge::kMaximum);
}

}  // namespace voxelmill
