#include "voxelmill/align/stack/preview.hpp"

#include <algorithm>

#include "voxelmill/align/stack/frames.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {

Preview preview_alignment(const Series& series, const Alignment& alignment, const Execution& execution) {
  Queue& queue = prepared_queue(series.stage(), execution);
  const int64_t count = std::min<int64_t>(series.length(), 64);
  const auto index_of = [&](int64_t i) { return i * series.length() / count; };
  const Shape& shape = series.frame_shape();
  std::vector<Placed> moved, unmoved;
  for (int64_t i = 0; i < count; ++i) {
    moved.emplace_back(index_of(i), alignment.frames[index_of(i)].matrix);
    unmoved.emplace_back(index_of(i), Matrix());
  }

  // Side by side in one frame, the two are scaled and halved alike.
  const Array both = queue.empty(DType::kF32, {2, shape[0], shape[1]});
  for (const int side : {0, 1}) {
    queue.copy(aligned_mean(queue, side == 0 ? unmoved : moved, [&](int64_t i) { return series.frame(queue, i); }),
               both[side]);
  }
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
