#include "voxelmill/filter/window/neighbourhood.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/extreme_rows.hpp"
#include "voxelmill/filter/window/footprint.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/filter/window/square_windows.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

/// Each pass takes the result of the one before.
struct Passes {
  int square_radius = 0;  ///< Of a first pass over a whole square, or 0. For a GPU only.
  std::vector<Footprint> whole;
  /// Passes along x that follow the last whole one row by row. For the CPU only.
  std::vector<Footprint> by_rows;
};

/// A window filter's batch as (n, z, y, x).
Array as_volumes(const Array& batch) { return batch.reshape({batch.shape(0), -1, batch.shape(-2), batch.shape(-1)}); }

void run_passes(Queue& queue, Array source, const Array& out, const Passes& passes, Merge merge) {
  const auto target_of = [&](bool is_last) { return is_last ? out : queue.empty(out.dtype(), out.shape()); };
  if (passes.square_radius > 0) {
    const Array target = target_of(passes.whole.empty());
    extreme_square(queue, source, target, passes.square_radius, merge);
    source = target;
  }
  for (const Footprint& taps : passes.whole) {
    const bool is_last = &taps == &passes.whole.back();
    if (is_last && !passes.by_rows.empty()) return extreme_by_rows(source, out, taps, passes.by_rows, merge);
    const Array target = target_of(is_last);
    merge_footprint(queue, source, target, taps, merge);
    source = target;
  }
}

constexpr double kNanosecondsPerTap = 0.15;

StagePtr filter_by_window(StagePtr input, const char* name, const Image& window, std::string_view option, Merge merge,
                          bool flip, std::optional<DType> dtype = {}) {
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
  Footprint taps;
  for (int i = 0; i < count; ++i) {
    const float weight = values.data<float>()[flip ? count - 1 - i : i];
    require(std::isfinite(weight), "{} holds {}; its values must be finite", option, weight);
    if (weight != 0)
      taps.push_back({i / width / height - count / width / height / 2, i / width % height - height / 2,
                      i % width - width / 2, weight});
  }
  require(!taps.empty(), "{} is all zeros", option);
  double total = 0;
  for (const Neighbour& tap : taps) total += tap.weight;
  const bool stays_in_range =
      total < 1 + 1e-5 && std::ranges::all_of(taps, [](const Neighbour& tap) { return tap.weight > 0; });
  Shape halo = shape;
  for (int64_t& length : halo) length /= 2;
  WindowFilter filter{
      .name = name, .halo = halo, .nanoseconds_per_element = 1 + kNanosecondsPerTap * static_cast<double>(taps.size())};
  const auto merged = [taps = std::move(taps), merge](Queue& queue, const Array& in, const Array& out,
                                                      int64_t place = 0) {
    merge_footprint(queue, as_volumes(in), as_volumes(out), taps, merge, place);
  };
  if (merge == Merge::kWeightedSum) {
    filter.average = merged;
    filter.dtype = dtype;
    if (!dtype && is_integer(input->layout().dtype) && !stays_in_range) filter.dtype = DType::kF32;
  } else {
    filter.run = filter.run_wide = merged;
  }
  return apply_filter(std::move(input), std::move(filter));
}

/// Adds passes that widen a window from `covered` to `radius` along x, y or z (`axis` 0, 1 or 2), with at most `most`
/// taps to a side. Each lays the windows of the one before side by side, so a long window takes few taps.
void add_passes(std::vector<Footprint>& passes, int axis, int covered, int radius, int most) {
  while (covered < radius) {
    const int spacing = 2 * covered + 1, further = std::min(radius - covered, most * spacing);
    Footprint& taps = passes.emplace_back();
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
  const int square = std::min(radius, kLargestSquareRadius);
  Passes by_axes, from_square{.square_radius = square}, on_cpu;
  for (int axis = 0; axis < axes; ++axis) {
    add_passes(by_axes.whole, axis, 0, radius, most);
    add_passes(from_square.whole, axis, axis < 2 ? square : 0, radius, most);
  }
  for (int axis = axes - 1; axis > 0; --axis) add_passes(on_cpu.whole, axis, 0, radius, most);
  add_passes(on_cpu.by_rows, 0, 0, radius, 2);
  WindowFilter filter{.name = name, .halo = Shape(axes, radius), .scratch_bytes_per_element = 8};
  for (const Footprint& taps : by_axes.whole)
    filter.nanoseconds_per_element += kNanosecondsPerTap * static_cast<double>(taps.size());
  filter.run = [=](Queue& queue, const Array& in, const Array& out) {
    const Array source = as_volumes(in);
    const Passes& on_gpu = suits_square_windows(source) ? from_square : by_axes;
    run_passes(queue, source, as_volumes(out), queue.on_cpu() ? on_cpu : on_gpu, merge);
  };
  filter.run_wide = [=](Queue& queue, const Array& in, const Array& out) {
    run_passes(queue, as_volumes(in), as_volumes(out), by_axes, merge);
  };
  return apply_filter(std::move(input), std::move(filter));
}

void describe_square(OptionList& list, int& radius, bool& volume) {
  list.add("radius", radius, "Half the width of the square window, in pixels").at_least(1).at_most(255);
  list.add("volume", volume, "Filter in 3D, across planes too");
}

}  // namespace

void ConvolveOptions::describe(OptionList& list) {
  list.add("kernel", kernel, "Weights, with an odd length along each of 2 or 3 axes").required();
  list.add("flip", flip, "Reflect the kernel, as a convolution in the strict sense does");
  list.add("dtype", dtype, "The result's type; the input's if that holds every result, or else float32");
}

void RadiusOptions::describe(OptionList& list) { describe_square(list, radius, volume); }

void MeanOptions::describe(OptionList& list) {
  describe_square(list, radius, volume);
  list.add("dtype", dtype, kResultTypeHelp);
}

void MorphologyOptions::describe(OptionList& list) {
  square.describe(list);
  list.add("mask", mask,
           "A window in place of the square: its nonzero entries, with an odd length along each of 2 or 3 axes");
}

StagePtr convolve(StagePtr input, const ConvolveOptions& options) {
  check_options(options);
  return filter_by_window(std::move(input), "convolve", options.kernel, "kernel", Merge::kWeightedSum, options.flip,
                          options.dtype);
}

StagePtr box(StagePtr input, const MeanOptions& options) {
  check_options(options);
  const std::vector<float> weights(options.radius + 1, 1.0F / static_cast<float>(2 * options.radius + 1));
  return separable_filter(std::move(input), "box", std::vector(options.volume ? 3 : 2, weights), options.dtype);
}

StagePtr binomial(StagePtr input, const MeanOptions& options) {
  check_options(options);
  double weight = 1;
  for (int k = 1; k <= options.radius; ++k) weight *= (2.0 * k - 1) / (2 * k);
  std::vector<float> weights;
  for (int d = 0; d <= options.radius; ++d) {
    weights.push_back(static_cast<float>(weight));
    weight *= static_cast<double>(options.radius - d) / (options.radius + d + 1);
  }
  return separable_filter(std::move(input), "binomial", std::vector(options.volume ? 3 : 2, weights), options.dtype);
}

StagePtr erode(StagePtr input, const MorphologyOptions& options) {
  return extreme(std::move(input), "erode", options, Merge::kMinimum);
}
StagePtr dilate(StagePtr input, const MorphologyOptions& options) {
  return extreme(std::move(input), "dilate", options, Merge::kMaximum);
}

}  // namespace voxelmill
