#include "voxelmill/pixel/extent.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

/// Lanes that do not depend on each other let the compiler use vectors.
template <class T>
ValueExtent extent_of_run(const T* values, int64_t count) {
  constexpr int64_t kWays = 32;
  std::array<T, kWays> lows, highs, doubts{};  // NOLINT(cppcoreguidelines-pro-type-member-init)
  lows.fill(values[0]);
  highs.fill(values[0]);
  int64_t done = 0;
  for (; done + kWays <= count; done += kWays) {
    for (int64_t k = 0; k < kWays; ++k) {
      const T value = values[done + k];
      lows[k] = std::min(lows[k], value);
      highs[k] = std::max(highs[k], value);
      doubts[k] += value * T{0};
    }
  }
  ValueExtent extent;
  const auto include = [&](T value) {
    const auto number = static_cast<double>(value);
    extent.include(std::isfinite(number) ? ValueExtent{number, number} : ValueExtent{.has_non_finite = true});
  };
  if (std::ranges::count(doubts, T{0}) == kWays) {
    include(std::ranges::min(lows));
    include(std::ranges::max(highs));
  } else {
    done = 0;
  }
  std::for_each(values + done, values + count, include);
  return extent;
}

ValueExtent extent_on_host(const Array& array) {
  ValueExtent all;
  std::mutex mutex;
  parallel_for(array.count(), 1 << 16, [&](int64_t first, int64_t end) {
    const auto measure = [&]<class T>(T) {
      const ValueExtent part = extent_of_run(array.data<T>() + first, end - first);
      const std::lock_guard lock(mutex);
      all.include(part);
    };
    is_wide(array.dtype()) ? with_wide_type(array.dtype(), measure) : with_native_type(array.dtype(), measure);
  });
  return all;
}

}  // namespace

void ValueExtent::include(const ValueExtent& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  has_non_finite = has_non_finite || other.has_non_finite;
}

ValueExtent extent_of(Queue& queue, const Array& array) {
  const DType type = is_native(array.dtype()) || is_wide(array.dtype()) ? array.dtype() : DType::kF32;
  const Array values = resident_as(queue, array, type);
  if (queue.on_cpu() || values.count() == 0) return extent_on_host(values);
  require_support(queue, type);
  const int64_t groups = std::min<int64_t>(ceil_div(values.count(), 4096), 2048);
  const Array witnesses = queue.empty(type, {groups, 3});
  queue.launch(queue.kernel("pixel/extent", "find_extent", {{"T", type}}), Grid::of_groups({groups}, {256}),
               {values, values.count(), witnesses});
  return extent_on_host(queue.to_host(witnesses));
}

}  // namespace voxelmill
