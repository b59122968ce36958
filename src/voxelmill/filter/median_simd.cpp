#include "voxelmill/filter/median_simd.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/median_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <int SIDE>
struct Network {
  using VALUE = Floats;
#define VM_FUNCTION static HWY_INLINE
#define VM_UNROLL HWY_UNROLL(25)
#define LOWER hn::Min
#define HIGHER hn::Max
#include "voxelmill/filter/median_network.kernel"
#undef VM_FUNCTION
#undef VM_UNROLL
#undef LOWER
#undef HIGHER
};

template <int kSide, class T>
void median_band(const T* in, T* out, int64_t height, int64_t width, int64_t first, int64_t end) {
  constexpr int kRadius = kSide / 2, kStrip = 512, kPitch = kStrip + 3 * kMostLanes;
  HWY_ALIGN float sorted[kSide][kPitch] = {};
  for (int64_t y = first; y < end; ++y) {
    const T* rows[kSide];
    for (int j = 0; j < kSide; ++j) rows[j] = in + std::clamp<int64_t>(y + j - kRadius, 0, height - 1) * width;
    for (int64_t left = 0; left < width; left += kStrip) {
      // Column x of the frame is column x - left + kLanes of `sorted`.
      const int64_t count = std::min<int64_t>(kStrip, width - left), stop = std::min(left + count + kRadius, width);
      for (int64_t x = std::max<int64_t>(left - kLanes, 0); x < stop; x += kLanes) {
        Floats column[kSide];
        HWY_UNROLL(5)
        for (int j = 0; j < kSide; ++j) {
          const Floats value = load_some(rows[j] + x, width - x);
          column[j] = std::is_same_v<T, float> ? hn::IfThenElse(hn::IsNaN(value), splat(INFINITY), value) : value;
        }
        Network<kSide>::sort_line(column);
        HWY_UNROLL(5)
        for (int j = 0; j < kSide; ++j) store(column[j], sorted[j] + x - left + kLanes);
        __builtin_prefetch(rows[kSide - 1] + width + x);
      }
      for (float* line : sorted) {
        if (left == 0) std::fill_n(line + kLanes - kRadius, kRadius, line[kLanes]);
        if (stop == width) std::fill_n(line + kLanes + width - left, kRadius, line[kLanes + width - left - 1]);
      }
      for (int64_t x = 0; x < count; x += kLanes) {
        Floats window[kSide * kSide];
        HWY_UNROLL(25)
        for (int k = 0; k < kSide * kSide; ++k) window[k] = load(sorted[k / kSide] + kLanes + x + k % kSide - kRadius);
        store_some(Network<kSide>::median_of_window(window), out + y * width + left + x, count - x);
        __builtin_prefetch(out + (y + 1) * width + left + x);
      }
    }
  }
}

void median_loop(const Array& in, const Array& out, int radius, int64_t first, int64_t end) {
  with_native_type(in.dtype(), [&]<class T>(T) {
    (radius == 1 ? median_band<3, T> : median_band<5, T>)(in.data<T>(), out.data<T>(), in.shape(0), in.shape(1), first,
                                                          end);
  });
}

void exchange_loop(std::span<const Exchange> exchanges, const float* lines, int64_t rows, int64_t pitch, int64_t side,
                   float* medians, int64_t count) {
  const Array scratch = Array::empty(DType::kF32, {rows * side, kLanes});
  auto* window = scratch.data<float[kLanes]>();
  for (int64_t x = 0; x < count; x += kLanes) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t dx = 0; dx < side; ++dx) store(load(lines + row * pitch + x + dx), window[row * side + dx]);
    }
    for (const auto [low, high] : exchanges) {
      const Floats one = load(window[low]), other = load(window[high]);
      store(hn::Min(one, other), window[low]);
      store(hn::Max(one, other), window[high]);
    }
    store(load(window[rows * side / 2]), medians + x);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(median_loop);
HWY_EXPORT(exchange_loop);

void median_by_exchanges(std::span<const Exchange> exchanges, const float* lines, int64_t rows, int64_t pitch,
                         int64_t side, float* medians, int64_t count) {
  HWY_DYNAMIC_DISPATCH(exchange_loop)(exchanges, lines, rows, pitch, side, medians, count);
}

void median_rows(const Array& in, const Array& out, int radius, int64_t first, int64_t end) {
  HWY_DYNAMIC_DISPATCH(median_loop)(in, out, radius, first, end);
}

}  // namespace voxelmill
#endif
