#include "voxelmill/features/value_range.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

Array robust_range(Queue& queue, const Array& frame) {
  const int64_t frames = frame.ndim() == 3 && !queue.on_cpu() ? frame.shape(0) : 1;
  Array range = queue.empty(DType::kF32, {2 * frames});
  if (!queue.on_cpu()) {
    queue.launch(queue.kernel("features/value_range", "robust_range", {{"T", frame.dtype()}}),
                 Grid::of_groups({frames}, {256}), {frame, frame.count() / frames, range});
    return range;
  }
  std::vector<float> lows(256, INFINITY), highs(256, -INFINITY);
  const auto count = static_cast<uint64_t>(frame.count());
  with_native_type(frame.dtype(), [&]<class T>(T) {
    for (uint32_t draw = 0; draw < 256 * 64; ++draw) {
      // Multiples of the golden ratio spread evenly, whatever the frame's width.
      const float value = frame.data<T>()[uint64_t{draw * 0x9e3779b9U} * count >> 32];
      if (!std::isfinite(value)) continue;
      lows[draw % 256] = std::min(lows[draw % 256], value);
      highs[draw % 256] = std::max(highs[draw % 256], value);
    }
  });
  std::sort(lows.begin(), lows.end());
  std::sort(highs.rbegin(), highs.rend());
  const int rank = lows[7] < highs[7] ? 7 : 0;
  const float low = std::isfinite(lows[rank]) ? lows[rank] : 0;
  range.data<float>()[0] = low;
  range.data<float>()[1] = highs[rank] > low ? highs[rank] : low + std::abs(low) + 1;
  return range;
}

}  // namespace voxelmill
