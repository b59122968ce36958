#include "voxelmill/align/elastic/ladder.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/value_range.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/resample.hpp"

namespace voxelmill::elastic {
namespace {

constexpr int kShortestHalved = 32;
/// An axis shorter than this is not blurred, which would cost too many of its planes.
constexpr int kShortestBlurred = 12;
constexpr int kRungRadius = 4;

Array computed_on(Queue& queue, const StagePtr& stage) {
  stage->prepare(queue, {});
  return stage->fetch(queue, Box::whole(stage->layout().shape));
}

/// With kernels, zeros pad the weights to `radius`, so that every blur of one radius shares a kernel.
std::vector<float> weights_within(const Queue& queue, double sigma, int radius) {
  std::vector<float> weights{1};
  for (int k = 1; k <= radius && k <= 3.5 * sigma; ++k)
    weights.push_back(static_cast<float>(std::exp(-0.5 * k * k / (sigma * sigma))));
  if (!queue.on_cpu()) weights.resize(radius + 1, 0);
  const float sum = 2 * std::accumulate(weights.begin(), weights.end(), 0.0F) - 1;
  for (float& weight : weights) weight /= sum;
  return weights;
}

/// Of float32 (..., z, y, x), cut at `radius`.
Array blurred_batch(Queue& queue, const Array& batch, const Point3& sigma, int radius) {
  const std::vector<float> along_y = weights_within(queue, sigma[1], radius),
                           along_x = weights_within(queue, sigma[0], radius);
  if (sigma[2] > 0) {
    const Image volumes(batch.reshape({-1, batch.shape(-3), batch.shape(-2), batch.shape(-1)}), "IZYX");
    const std::vector<float> along_z =
        weights_within(queue, sigma[2], std::min(radius, static_cast<int>(std::lround(3 * sigma[2]))));
    return computed_on(queue, separable_filter(stage_of(volumes), "blur", {along_z, along_y, along_x}))
        .reshape(batch.shape());
  }
  const Shape frames{-1, batch.shape(-2), batch.shape(-1)};
  Array out = queue.empty(DType::kF32, batch.shape());
  blur_frames(queue, batch.reshape(frames), out.reshape(frames), along_y, along_x);
  return out;
}

Array without_spikes(Queue& queue, const Array& batch, const Array& range, bool rescales) {
  Array out = queue.empty(DType::kF32, batch.shape());
  const Array from = batch.reshape({-1, batch.shape(-1)}), to = out.reshape(from.shape());
  const int64_t rows_at_once = round_up(1 << 18, batch.shape(-2));
  for (int64_t first = 0; first < from.shape(0); first += rows_at_once) {
    const int64_t end = std::min(first + rows_at_once, from.shape(0));
    despike_into(queue, from.slice(0, first, end), range, rescales, to.slice(0, first, end));
  }
  return out;
}

}  // namespace

Matrix4 Rung::to_frame() const {
  const Point3 blocks{1.0 * factor[0], 1.0 * factor[1], 1.0 * factor[2]};
  return Matrix4::translation({(blocks[0] - 1) / 2, (blocks[1] - 1) / 2, (blocks[2] - 1) / 2}) *
         Matrix4::scaling(blocks);
}

Triple Rung::margin() const {
  Triple pixels{};
  for (int axis = 0; axis < 3; ++axis) pixels[axis] = sigma[axis] < 0.6 ? 0 : sigma[axis] < 1.25 ? 1 : 2;
  return pixels;
}

double Rung::noise_area() const {
  double area = 1;
  for (const double along : sigma) area *= std::max(1.0, 2 * std::sqrt(std::numbers::pi) * along);
  return area;
}

Ladder ladder_for(Triple size, const Triple& base, int dimensions, const Point3& aspect, double sigma) {
  Ladder ladder;
  Rung rung{base};
  const auto length_of = [&](int axis) { return aspect[axis] * rung.factor[axis]; };
  while (true) {
    double shortest = INFINITY, shortest_halved = INFINITY;
    for (int axis = 0; axis < dimensions; ++axis) {
      shortest = std::min(shortest, length_of(axis));
      if (size[axis] >= kShortestHalved) shortest_halved = std::min(shortest_halved, length_of(axis));
    }
    const bool is_last = std::isinf(shortest_halved);
    for (int axis = 0; axis < dimensions; ++axis)
      rung.sigma[axis] = size[axis] < kShortestBlurred ? 0 : std::clamp(sigma * shortest / length_of(axis), 0.5, 1.9);
    // A wide blur leaves nothing that the next rung lacks.
    if (sigma < 1.9 || is_last) ladder.push_back(rung);
    if (is_last) return ladder;
    for (int axis = 0; axis < dimensions; ++axis) {
      if (size[axis] < kShortestHalved || length_of(axis) > 1.5 * shortest_halved) continue;
      size[axis] /= 2;
      rung.factor[axis] *= 2;
    }
    sigma = std::max(sigma / 2, 1.0);
  }
}

Array conditioning_range(Queue& queue, const Array& batch) {
  // Hot pixels may be too many for a robust range to pass over, so all that stands out is removed first.
  const Array plain = without_spikes(queue, batch, queue.zeros(DType::kF32, {2}), false);
  std::vector<float> range = queue.download<float>(robust_range(queue, plain));
  // A spike must then be as high as the frame's own range, which spares lone photons.
  range[1] = range[0] + 4 * (range[1] - range[0]);
  return queue.upload(range);
}

Array conditioned(Queue& queue, const Array& batch, const Array& range) {
  return without_spikes(queue, batch, range, true);
}

std::vector<Array> on_rungs(Queue& queue, Array batch, Triple base, const Ladder& ladder) {
  std::vector<Array> rungs;
  for (const Rung& rung : ladder) {
    const Shape blocks{rung.factor[2] / base[2], rung.factor[1] / base[1], rung.factor[0] / base[0]};
    if (rung.factor != base) batch = computed_on(queue, bin(stage_of(Image(batch, "IZYX")), {.factor = blocks}));
    base = rung.factor;
    rungs.push_back(blurred_batch(queue, batch, rung.sigma, kRungRadius));
  }
  return rungs;
}

Array blurred_nodes(Queue& queue, Array layers, const Point3& sigma) {
  constexpr int kRadius = 8;
  if (queue.on_cpu()) return blurred_batch(queue, layers, sigma, kRadius);
  // The kernels for frames would leave most of their threads idle on rows this short.
  int64_t stride = 1;
  for (int axis = 0; axis < 3 && sigma[axis] > 0; stride *= layers.shape(-1 - axis++)) {
    const std::vector<float> own = weights_within(queue, sigma[axis], kRadius);
    const Array out = queue.empty(DType::kF32, layers.shape());
    queue.launch(
        queue.kernel("align/elastic/windows", "mean_along"), Grid::cover({layers.count()}, {256}),
        {layers, out, Bytes(own.data(), sizeof(float) * own.size()),
         std::min(static_cast<int>(3.5 * sigma[axis]), kRadius), stride, layers.shape(-1 - axis), layers.count()});
    layers = out;
  }
  return layers;
}

}  // namespace voxelmill::elastic
