#include "voxelmill/filter/window/gaussian.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/gaussian_simd.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

using Weights = std::vector<float>;

constexpr int kFusedRadius = 24;  // As in gaussian.kernel.
constexpr int64_t kStripWidth = 1024;

int radius_of(const Weights& weights) { return static_cast<int>(weights.size()) - 1; }

/// Blurs one strip of rows [top, bottom): along x into a ring of rows that stays in cache, then along y.
void blur_strip(const Array& in, const Array& out, const Weights& along_y, const Weights& along_x, int64_t place,
                int64_t frame, int64_t left, int64_t top, int64_t bottom) {
  const int64_t height = in.shape(1), width = in.shape(2), count = std::min(kStripWidth, width - left);
  const int reach_y = radius_of(along_y), reach_x = radius_of(along_x);
  const int64_t slots = std::min<int64_t>(2 * reach_y + 1, height), pitch = round_up(count, kMostLanes) + kMostLanes;
  const Array scratch = Array::empty(DType::kF32, {(slots + 1) * pitch + 2 * reach_x});
  float* ring = scratch.data<float>();
  float* line = ring + slots * pitch;
  std::vector<const float*> columns(2 * reach_x + 1), rows(2 * reach_y + 1);
  for (size_t tap = 0; tap < columns.size(); ++tap) columns[tap] = line + tap;

  int64_t loaded = std::max<int64_t>(top - reach_y, 0);
  for (int64_t y = top; y < bottom; ++y) {
    for (; loaded <= std::min(y + reach_y, height - 1); ++loaded) {
      const std::byte* row = in.data() + (frame * height + loaded) * width * size_of(in.dtype());
      load_row_clamped(row, in.dtype(), width, left - reach_x, line, count + 2 * reach_x);
      symmetric_sum(columns.data(), along_x.data(), reach_x, ring + loaded % slots * pitch, DType::kF32, count, 0);
    }
    for (int tap = 0; tap <= 2 * reach_y; ++tap) {
      rows[tap] = ring + std::clamp<int64_t>(y - reach_y + tap, 0, height - 1) % slots * pitch;
    }
    const int64_t first = (frame * height + y) * width + left;
    symmetric_sum(rows.data(), along_y.data(), reach_y, out.data() + first * size_of(out.dtype()), out.dtype(), count,
                  place + first);
  }
}

void blur_frames_on_cpu(const Array& in, const Array& out, const Weights& along_y, const Weights& along_x,
                        int64_t place) {
  const int64_t frames = in.shape(0), height = in.shape(1), strips = ceil_div(in.shape(2), kStripWidth);
  // Each band repeats the halo's work along x, so bands are as few as keeps the threads busy.
  const int64_t wanted = ceil_div(4 * int64_t{thread_count()}, frames * strips);
  const int64_t band =
      std::max<int64_t>(std::clamp<int64_t>(ceil_div(height, wanted), 32, 1024), 4 * radius_of(along_y));
  const int64_t bands = ceil_div(height, band);
  parallel_for(frames * bands * strips, 1, [&](int64_t piece, int64_t) {
    const int64_t top = piece / strips % bands * band;
    blur_strip(in, out, along_y, along_x, place, piece / (strips * bands), piece % strips * kStripWidth, top,
               std::min(top + band, height));
  });
}

/// Blurs the middle axis of (outer, length, inner). If it `turns`, the result is (outer, inner, length).
void blur_axis_on_gpu(Queue& queue, const Array& in, const Array& out, const Weights& weights, bool turns,
                      int64_t place = 0) {
  const int64_t length = in.shape(1), inner = in.shape(2);
  queue.launch(
      queue.kernel("filter/window/gaussian", "blur_axis", {{"IN", in.dtype()}, {"OUT", out.dtype()}, {"TURNS", turns}}),
      Grid::of_groups({in.shape(0) * ceil_div(length, 64) * ceil_div(inner, 32)}, {32, 8}),
      {in, out, queue.upload(weights), radius_of(weights), length, inner, place});
}

/// Blurs the middle axis of (outer, length, inner), into float32.
void blur_axis(Queue& queue, const Array& in, const Array& out, const Weights& weights) {
  if (!queue.on_cpu()) return blur_axis_on_gpu(queue, in, out, weights, false);
  const int64_t length = in.shape(1), inner = in.shape(2);
  const int radius = radius_of(weights);
  const Array floats = resident_as(queue, in, DType::kF32);
  const int64_t strips = ceil_div(inner, kStripWidth);
  parallel_for(in.shape(0) * strips, 1, [&](int64_t piece, int64_t) {
    const int64_t left = piece % strips * kStripWidth, first = piece / strips * length * inner + left;
    std::vector<const float*> rows(2 * radius + 1);
    for (int64_t z = 0; z < length; ++z) {
      for (int tap = 0; tap <= 2 * radius; ++tap) {
        rows[tap] = floats.data<float>() + first + std::clamp<int64_t>(z - radius + tap, 0, length - 1) * inner;
      }
      symmetric_sum(rows.data(), weights.data(), radius, out.data() + (first + z * inner) * size_of(out.dtype()),
                    out.dtype(), std::min(kStripWidth, inner - left), 0);
    }
  });
}

void blur_frames_fused(Queue& queue, const Array& in, const Array& out, const Weights& along_y, const Weights& along_x,
                       int64_t place) {
  struct {
    std::array<float, kFusedRadius + 1> y{}, x{};
  } weights;
  std::copy(along_y.begin(), along_y.end(), weights.y.begin());
  std::copy(along_x.begin(), along_x.end(), weights.x.begin());
  const int64_t height = in.shape(1), width = in.shape(2), margin = round_up(radius_of(along_x), 4);
  const Defines defines{
      {"IN", in.dtype()}, {"OUT", out.dtype()}, {"RADIUS_Y", radius_of(along_y)}, {"RADIUS_X", radius_of(along_x)}};
  const bool wide = width % 4 == 0 && out.aligned_to(4 * size_of(out.dtype()));
  for (int64_t first = 0; first < in.shape(0); first += Grid::kMostGroups) {
    const int64_t end = std::min(first + Grid::kMostGroups, in.shape(0));
    queue.launch(queue.kernel("filter/window/gaussian", "blur_tiles", defines),
                 Grid::of_groups({ceil_div(width, 256 - 2 * margin), ceil_div(height, 32), end - first}, {256}),
                 {in.slice(0, first, end), out.slice(0, first, end), Bytes(weights), height, width, wide,
                  place + first * height * width});
  }
}

}  // namespace

void GaussianOptions::describe(OptionList& list) {
  list.add("sigma", sigma, "Standard deviation in pixels: one for all axes, or one each for (z,) y and x")
      .length({1, 2, 3})
      .at_least(0)
      .at_most(1000);
  list.add("volume", volume, "Blur in 3D, across planes too");
  list.add("dtype", dtype, kResultTypeHelp);
}

Weights gaussian_weights(double sigma, double cut_sigmas) {
  std::vector<double> exact(static_cast<size_t>(std::floor(cut_sigmas * sigma + 0.5)) + 1, 1.0);
  double sum = 1;
  for (size_t i = 1; i < exact.size(); ++i) {
    exact[i] = std::exp(-0.5 * static_cast<double>(i * i) / (sigma * sigma));
    sum += 2 * exact[i];
  }
  for (double& weight : exact) weight /= sum;
  return {exact.begin(), exact.end()};
}

void blur_frames(Queue& queue, const Array& in, const Array& out, const Weights& weights_y, const Weights& weights_x,
                 int64_t place) {
  if (queue.on_cpu()) return blur_frames_on_cpu(in, out, weights_y, weights_x, place);
  if (std::max(radius_of(weights_y), radius_of(weights_x)) <= kFusedRadius) {
    return blur_frames_fused(queue, in, out, weights_y, weights_x, place);
  }
  const Array turned = queue.empty(DType::kF32, {in.shape(0), in.shape(2), in.shape(1)});
  blur_axis_on_gpu(queue, in, turned, weights_y, true);
  blur_axis_on_gpu(queue, turned, out, weights_x, true, place);
}

StagePtr gaussian(StagePtr input, const GaussianOptions& options) {
  check_options(options);
  const size_t axes = options.volume ? 3 : 2;
  require(options.sigma.size() == 1 || options.sigma.size() == axes,
          "sigma has {} values; give one, or two for (y, x), or three for (z, y, x) with volume set",
          options.sigma.size());
  std::vector<Weights> weights(axes);
  for (size_t axis = 0; axis < axes; ++axis)
    weights[axis] = gaussian_weights(options.sigma[axis % options.sigma.size()]);
  return separable_filter(std::move(input), "gaussian", std::move(weights), options.dtype);
}

StagePtr separable_filter(StagePtr input, std::string name, std::vector<Weights> weights, std::optional<DType> dtype) {
  WindowFilter filter{
      .name = std::move(name), .scratch_bytes_per_element = weights.size() == 3 ? 8 : 0, .dtype = dtype};
  for (const Weights& along : weights) {
    filter.halo.push_back(radius_of(along));
    filter.nanoseconds_per_element += 0.05 * radius_of(along);
  }
  if (*std::max_element(filter.halo.begin(), filter.halo.end()) > kFusedRadius) filter.scratch_bytes_per_element += 4;
  filter.average = [weights = std::move(weights)](Queue& queue, const Array& in, const Array& out, int64_t place) {
    if (in.ndim() == 3) return blur_frames(queue, in, out, weights[0], weights[1], place);
    const Shape columns{in.shape(0), in.shape(1), -1}, frames{-1, in.shape(2), in.shape(3)};
    const Array between = queue.empty(DType::kF32, in.shape());
    blur_axis(queue, in.reshape(columns), between.reshape(columns), weights[0]);
    blur_frames(queue, between.reshape(frames), out.reshape(frames), weights[1], weights[2], place);
  };
  return apply_filter(std::move(input), std::move(filter));
}

Image gaussian(const Image& image, const GaussianOptions& options, const Execution& execution) {
  return evaluate(gaussian(stage_of(image), options), execution);
}

}  // namespace voxelmill
