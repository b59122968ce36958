#include "voxelmill/align/pair/accumulator.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {

Accumulator::Accumulator(Queue& queue, const Shape& shape, Kind kind)
    : queue_(queue), kind_(kind), result_(queue.empty(DType::kF32, shape)), counts_(queue.zeros(DType::kF32, shape)) {}

void Accumulator::add(const Array& frame, const Array& second) {
  if (!queue_.on_cpu()) {
    queue_.launch(queue_.kernel("align/pair/accumulator", "accumulate"), Grid::cover({frame.count()}, {256}),
                  {frame, second, static_cast<int>(kind_), result_, counts_, frame.count()});
    return;
  }
  parallel_for(frame.count(), 1 << 15, [&](int64_t first, int64_t end) {
    const float *values = frame.data<float>(), *others = second.data<float>();
    float *results = result_.data<float>(), *counts = counts_.data<float>();
    for (int64_t p = first; p < end; ++p) {
      const float value = kind_ == Kind::kRatio        ? values[p] / others[p]
                          : kind_ == Kind::kDifference ? values[p] - others[p]
                                                       : values[p];
      if (counts[p] == 0) results[p] = std::isfinite(value) ? value : NAN;
      if (!std::isfinite(value)) continue;
      counts[p] += 1;
      results[p] = kind_ == Kind::kMaximum   ? std::max(results[p], value)
                   : kind_ == Kind::kMinimum ? std::min(results[p], value)
                                             : results[p] + (value - results[p]) / counts[p];
    }
  });
}

}  // namespace voxelmill
