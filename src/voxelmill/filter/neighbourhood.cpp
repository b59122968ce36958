#include "voxelmill/filter/neighbourhood.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/gaussian.hpp"
#include "voxelmill/pixel/merge.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

/// As in neighbourhood.kernel.
struct Tap {
  int dz, dy, dx;
  float weight;
};
using Taps = std::vector<Tap>;

/// For arrays of shape (n, z, y, x). Taps of one row follow each other.
void merge_taps(Queue& queue, const Array& in, const Array& out, const Taps& taps, Merge merge) {
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3), size = size_of(in.dtype());
  if (!queue.on_cpu()) {
    const Array table = queue.resident(Array::borrow(&taps.data()->dz, {4 * std::ssize(taps)}));
    return queue.launch(queue.kernel("filter/neighbourhood", "merge_taps", {{"T", in.dtype()}}),
                        Grid::cover({in.count()}, {256}),
                        {in, out, table, taps.size(), static_cast<int>(merge), depth, height, width, in.count()});
  }
  int reach = 0;
  for (const Tap& tap : taps) reach = std::max(reach, std::abs(tap.dx));
  parallel_for(in.count() / width, ceil_div(1 << 17, width * std::ssize(taps) + 1), [&](int64_t first, int64_t end) {
    std::vector<float> line(width + 2 * reach), results(width);
    for (int64_t row = first; row < end; ++row) {
      const int64_t y = row % height, z = row / height % depth;
      std::fill(results.begin(), results.end(), merge_start(merge));
      int64_t loaded = -1;
      for (const Tap& tap : taps) {
        const int64_t source = row + (std::clamp<int64_t>(z + tap.dz, 0, depth - 1) - z) * height +
                               std::clamp<int64_t>(y + tap.dy, 0, height - 1) - y;
        if (source != loaded)
          load_row_clamped(in.data() + source * width * size, in.dtype(), width, -reach, line.data(), std::ssize(line));
        loaded = source;
        merge_row(merge, &line[reach + tap.dx], tap.weight, results.data(), width);
      }
      store_row(results.data(), out.data() + row * width * size, out.dtype(), width);
    }
  });
}

/// Each pass takes the result of the one before.
StagePtr filter_by_passes(StagePtr input, std::string name, Shape halo, std::vector<Taps> passes, Merge merge) {
  WindowFilter filter{
      .name = std::move(name), .halo = std::move(halo), .scratch_bytes_per_element = passes.size() > 1 ? 8 : 0};
  for (const Taps& taps : passes) filter.nanoseconds_per_element += 0.15 * static_cast<double>(taps.size());
  filter.run = [passes = std::move(passes), merge](Queue& queue, const Array& in, const Array& out) {
    const Shape shape{in.shape(0), -1, in.shape(-2), in.shape(-1)};
    Array source = in.reshape(shape);
    for (const Taps& taps : passes) {
      const Array target = &taps == &passes.back() ? out.reshape(shape) : queue.empty(in.dtype(), source.shape());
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
  return filter_by_passes(std::move(input), name, halo, {taps}, merge);
}

StagePtr extreme(StagePtr input, const char* name, const MorphologyOptions& options, Merge merge) {
  check_options(options);
  if (options.mask.data) return filter_by_window(std::move(input), name, options.mask, "mask", merge, false);
  const int radius = options.square.radius;
  std::vector<Taps> passes(options.square.volume ? 3 : 2);
  for (int axis = 0; axis < std::ssize(passes); ++axis) {
    for (int d = -radius; d <= radius; ++d)
      passes[axis].push_back({axis == 2 ? d : 0, axis == 1 ? d : 0, axis == 0 ? d : 0, 1});
  }
  const Shape halo(passes.size(), radius);
  return filter_by_passes(std::move(input), name, halo, std::move(passes), merge);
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
