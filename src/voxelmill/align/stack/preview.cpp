#include "voxelmill/align/stack/preview.hpp"

#include <algorithm>

#include "voxelmill/align/elastic/aligned_scene.hpp"
#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/stack/frames.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

/// So many are read again, however short the series is.
constexpr int64_t kCheapPixels = 1 << 24;

/// A projection shows the motion of a volume as that of its middle plane, without its field.
Transform of_projection(const Alignment& alignment, int64_t index) {
  const Transform transform = alignment.frames[index].transform();
  if (!alignment.frames[index].volume_matrix) return transform;
  const double middle = static_cast<double>(alignment.planes - 1) / 2;
  return {Matrix4::of_planes(transform.from_origin({0, 0, middle}).matrix.in_plane())};
}

}  // namespace

Preview preview_alignment(const Series& series, const Alignment& alignment, const Execution& execution) {
  Queue& queue = prepared_queue(series.stage(), execution);
  const Shape& shape = series.frame_shape();
  const int64_t affordable = std::max(kCheapPixels / element_count(shape), series.length() / 50);
  const int64_t count = std::min(series.length(), std::clamp<int64_t>(affordable, 8, 64));
  const auto index_of = [&](int64_t i) { return i * series.length() / count; };

  // Side by side in one frame, the two are scaled and halved alike.
  const Array both = queue.empty(DType::kF32, {2, shape[0], shape[1]});
  Accumulator before(queue, shape, Accumulator::Kind::kMean), after(queue, shape, Accumulator::Kind::kMean);
  for (int64_t i = 0; i < count; ++i) {
    check_cancelled();
    const Array frame = despiked(queue, series.frame(queue, index_of(i)));
    const Array pixels = frame.reshape({1, 1, shape[0], shape[1]});
    before.add(frame);
    after.add(elastic::aligned_scene(queue, {pixels}, of_projection(alignment, index_of(i)), pixels.shape())[0][0]);
  }
  queue.copy(before.result(), both[0]);
  queue.copy(after.result(), both[1]);
  Pyramid pyramid(queue, both.reshape({2 * shape[0], shape[1]}));
  int level = 0;
  while (std::max(shape[0], shape[1]) >> level > 1024 && std::min(shape[0], shape[1]) >> level > 1) ++level;
  const Array small = queue.to_host(pyramid.level(queue, level)), bytes = Array::empty(DType::kU8, small.shape());
  std::transform(small.data<float>(), small.data<float>() + small.count(), bytes.data<uint8_t>(),
                 [](float value) { return static_cast<uint8_t>(std::fmin(std::fmax(255 * value + 0.5F, 0), 255)); });
  const int64_t rows = bytes.shape(0) / 2;
  return {bytes.slice(0, 0, rows), bytes.slice(0, bytes.shape(0) - rows, bytes.shape(0)), count};
}

}  // namespace voxelmill
