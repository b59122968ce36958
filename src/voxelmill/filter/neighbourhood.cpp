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

/// Copies `box` (z, y, x) of a volume, which may overhang it along x, into rows of another native type or the same.
void copy_padded(const Array& volume, const Box& box, const Array& padded) {
  const int64_t height = volume.shape(1), width = volume.shape(2), left = box.start[2], count = box.size[2];
  with_native_type(volume.dtype(), [&]<class T>(T) {
    for (int64_t row = 0; row < box.size[0] * box.size[1]; ++row) {
      const T* line =
          volume.data<T>() + ((box.start[0] + row / box.size[1]) * height + box.start[1] + row % box.size[1]) * width;
      if (padded.dtype() == DType::kF32) {
        load_row_clamped(line, volume.dtype(), width, left, padded.data<float>() + row * count, count);
        continue;
      }
      T* target = std::fill_n(padded.data<T>() + row * count, std::max<int64_t>(-left, 0), line[0]);
      target = std::copy(line + std::max<int64_t>(left, 0), line + std::min(left + count, width), target);
      std::fill_n(target, std::max<int64_t>(left + count - width, 0), line[width - 1]);
    }
  });
}

/// One plane's part `block` (z, y, x) of a volume. No tap is further off than `reach`.
void merge_block(const Array& in, const Array& out, const Taps& taps, Merge merge, const Tap& reach, const Box& block) {
  const int64_t depth = in.shape(0), height = in.shape(1), width = in.shape(2), z = block.start[0],
                left = block.start[2];
  const DType type = merge == Merge::kWeightedSum ? DType::kF32 : in.dtype();
  Box held = Box::whole(in.shape());
  Array source = in;
  if (reach.dx > 0 || type != in.dtype()) {
    held.set_range(0, z - reach.dz, z + reach.dz + 1, depth);
    held.set_range(1, block.start[1] - reach.dy, block.end(1) + reach.dy, height);
    held.start[2] = left - reach.dx;
    held.size[2] = block.size[2] + 2 * reach.dx;
    source = Array::empty(type, held.size);
    copy_padded(in, held, source);
  }
  const int64_t size = size_of(type);
  std::vector<WeightedRow> rows(taps.size());
  for (int64_t y = block.start[1]; y < block.end(1); ++y) {
    std::transform(taps.begin(), taps.end(), rows.begin(), [&](const Tap& tap) {
      const int64_t plane = std::clamp<int64_t>(z + tap.dz, 0, depth - 1) - held.start[0];
      const int64_t row = plane * held.size[1] + std::clamp<int64_t>(y + tap.dy, 0, height - 1) - held.start[1];
      return WeightedRow{source.data() + (row * held.size[2] + left + tap.dx - held.start[2]) * size, tap.weight};
    });
    merge_rows(merge, rows, type, out.data() + ((z * height + y) * width + left) * size_of(out.dtype()), out.dtype(),
               block.size[2]);
  }
}

/// For arrays of shape (n, z, y, x).
void merge_taps(Queue& queue, const Array& in, const Array& out, const Taps& taps, Merge merge) {
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3);
  if (!queue.on_cpu()) {
    const Array table = queue.resident(Array::borrow(&taps.data()->dz, {4 * std::ssize(taps)}));
    const int64_t threads = in.shape(0) * depth * ceil_div(height, 8) * width;
    return queue.launch(
        queue.kernel("filter/neighbourhood", "merge_taps", {{"T", in.dtype()}, {"MERGE", static_cast<int>(merge)}}),
        Grid::cover({threads}, {256}), {in, out, table, taps.size(), depth, height, width, threads});
  }
  Tap reach{};
  for (const Tap& tap : taps) {
    reach = {std::max(reach.dz, std::abs(tap.dz)), std::max(reach.dy, std::abs(tap.dy)),
             std::max(reach.dx, std::abs(tap.dx)), 0};
  }
  const TileGrid blocks(in.shape(), {1, 1, 32, 4096 / size_of(in.dtype())});
  parallel_for(blocks.count(), ceil_div(1 << 17, blocks[0].count() * std::ssize(taps)),
               [&](int64_t first, int64_t end) {
                 for (int64_t i = first; i < end; ++i) {
                   const auto [start, size] = blocks[i];
                   merge_block(in[start[0]], out[start[0]], taps, merge, reach,
                               {{start.begin() + 1, start.end()}, {size.begin() + 1, size.end()}});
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
  const int radius = options.square.radius, axes = options.square.volume ? 3 : 2;
  std::vector<Taps> passes;
  for (int axis = 0; axis < axes; ++axis) {
    // Each pass lays the windows of the one before side by side, so a long window takes few taps.
    for (int covered = 0; covered < radius;) {
      const int spacing = 2 * covered + 1, further = std::min(radius - covered, (radius <= 12 ? 12 : 4) * spacing);
      Taps& taps = passes.emplace_back();
      for (int side = (further + spacing - 1) / spacing, k = -side; k <= side; ++k) {
        const int d = std::clamp(k * spacing, -further, further);
        taps.push_back({axis == 2 ? d : 0, axis == 1 ? d : 0, axis == 0 ? d : 0, 1});
      }
      covered += further;
    }
  }
  const Shape halo(axes, radius);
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
