#include "voxelmill/filter/window/wide_windows.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

/// The row that lies `dz` planes and `dy` rows from `row`, which counts through all volumes, with clamped borders.
template <class T>
const T* row_near(const Array& in, int64_t row, int dz, int dy) {
  const int64_t depth = in.shape(1), height = in.shape(2), y = row % height, z = row / height % depth;
  const int64_t planes = std::clamp<int64_t>(z + dz, 0, depth - 1) - z;
  return in.data<T>() + (row + planes * height + std::clamp<int64_t>(y + dy, 0, height - 1) - y) * in.shape(3);
}

template <class T>
void extremes_of_row(const Array& in, int64_t row, const Footprint& taps, Merge merge, T* out) {
  const int64_t width = in.shape(3);
  std::vector<T> shifted(width);
  for (const Neighbour& tap : taps) {
    const T* line = row_near<T>(in, row, tap.dz, tap.dy);
    const int64_t from = std::clamp<int64_t>(-tap.dx, 0, width), to = std::clamp(width - tap.dx, from, width);
    T* target = &tap == taps.data() ? out : shifted.data();
    std::fill_n(target, from, line[0]);
    if (from < to) std::copy_n(line + from + tap.dx, to - from, target + from);
    std::fill(target + to, target + width, line[width - 1]);
    if (target != out) fold_extremes(merge, target, out, width);
  }
}

/// `high` is not the lower of the two.
template <class T>
float wide_distance(T high, T low) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<float>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
  } else {
    return static_cast<float>(high - low);
  }
}

template <class T>
T median_at(const Array& in, int64_t row, int64_t x, const WideMedian& how, std::vector<T>& window) {
  const int64_t width = in.shape(3);
  window.clear();
  for (int dz = -how.radius_z; dz <= how.radius_z; ++dz) {
    for (int dy = -how.radius; dy <= how.radius; ++dy) {
      const T* line = row_near<T>(in, row, dz, dy);
      for (int dx = -how.radius; dx <= how.radius; ++dx) {
        const T value = line[std::clamp<int64_t>(x + dx, 0, width - 1)];
        window.push_back(std::isnan(value) ? std::numeric_limits<T>::infinity() : value);
      }
    }
  }
  const auto middle = window.begin() + std::ssize(window) / 2;
  std::nth_element(window.begin(), middle, window.end());
  return *middle;
}

template <class T>
void medians_of_row(const Array& in, int64_t row, const float* rounded, const WideMedian& how, T* out) {
  const T* line = row_near<T>(in, row, 0, 0);
  std::vector<T> window;
  for (int64_t x = 0, width = in.shape(3); x < width; ++x) {
    const bool is_settled = std::is_integral_v<T> && std::abs(rounded[x]) < 0x1p24F;
    const T own = line[x], median = is_settled ? static_cast<T>(rounded[x]) : median_at(in, row, x, how, window);
    const bool stays =
        own >= median ? wide_distance(own, median) <= how.above : wide_distance(median, own) <= how.below;
    out[x] = stays ? own : median;
  }
}

template <class Body>
void for_each_wide_row(const Array& out, const Body& body) {
  const int64_t width = out.shape(3);
  parallel_for(out.count() / width, ceil_div(4096, width), [&](int64_t first, int64_t end) {
    with_wide_type(out.dtype(), [&]<class T>(T) {
      for (int64_t row = first; row < end; ++row) body(row, out.data<T>() + row * width);
    });
  });
}

const Kernel& wide_kernel(Queue& queue, std::string_view name, DType type) {
  require_support(queue, type);
  return queue.kernel("filter/window/wide_windows", name, {{"T", type}, {"WHOLE", is_integer(type)}});
}

}  // namespace

void wide_extremes(Queue& queue, const Array& in, const Array& out, const Footprint& taps, Merge merge) {
  if (queue.on_cpu())
    return for_each_wide_row(out, [&](int64_t row, auto* target) { extremes_of_row(in, row, taps, merge, target); });
  const Array table = queue.resident(Array::borrow(&taps.data()->dz, {4 * std::ssize(taps)}));
  queue.launch(
      wide_kernel(queue, "wide_extremes", in.dtype()), Grid::cover({in.count()}, {256}),
      {in, out, table, taps.size(), merge == Merge::kMinimum, in.shape(1), in.shape(2), in.shape(3), in.count()});
}

void wide_medians(Queue& queue, const Array& in, const Array& rounded, const Array& out, const WideMedian& how) {
  if (queue.on_cpu()) {
    return for_each_wide_row(out, [&](int64_t row, auto* target) {
      medians_of_row(in, row, rounded.data<float>() + row * in.shape(3), how, target);
    });
  }
  queue.launch(wide_kernel(queue, "wide_medians", in.dtype()), Grid::cover({in.count()}, {256}),
               {in, rounded, out, how.radius_z, how.radius, how.above, how.below, in.shape(1), in.shape(2), in.shape(3),
                in.count()});
}

}  // namespace voxelmill
