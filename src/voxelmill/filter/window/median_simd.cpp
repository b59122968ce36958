#include "voxelmill/filter/window/median_simd.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/window/median_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <int SIDE, class VALUE>
struct Network {
#define VM_FUNCTION static HWY_INLINE
#define VM_UNROLL HWY_UNROLL(25)
#define LOWER hn::Min
#define HIGHER hn::Max
#include "voxelmill/filter/window/median_network.kernel"
#undef VM_FUNCTION
#undef VM_UNROLL
#undef LOWER
#undef HIGHER
};

/// In the frame's own type, so that a vector holds as many pixels as it can.
template <int kSide, class T>
void median_band(const T* in, T* out, int64_t height, int64_t width, int64_t first, int64_t end) {
  const hn::ScalableTag<T> tag;
  using Values = hn::Vec<decltype(tag)>;
  constexpr int kEach = hn::MaxLanes(tag), kRadius = kSide / 2, kStrip = 2048 / sizeof(T), kPitch = kStrip + 3 * kEach;
  HWY_ALIGN T sorted[kSide][kPitch] = {}, rest[kEach] = {};
  for (int64_t y = first; y < end; ++y) {
    const T* rows[kSide];
    for (int j = 0; j < kSide; ++j) rows[j] = in + std::clamp<int64_t>(y + j - kRadius, 0, height - 1) * width;
    for (int64_t left = 0; left < width; left += kStrip) {
      // Column x of the frame is column x - left + kEach of `sorted`.
      const int64_t count = std::min<int64_t>(kStrip, width - left), stop = std::min(left + count + kRadius, width);
      for (int64_t x = std::max<int64_t>(left - kEach, 0); x < stop; x += kEach) {
        Values column[kSide];
        HWY_UNROLL(5)
        for (int j = 0; j < kSide; ++j) {
          const bool is_whole = HWY_LIKELY(x + kEach <= width);
          if (!is_whole) std::memcpy(rest, rows[j] + x, (width - x) * sizeof(T));
          column[j] = hn::LoadU(tag, is_whole ? rows[j] + x : rest);
          if constexpr (std::is_same_v<T, float>)
            column[j] = hn::IfThenElse(hn::IsNaN(column[j]), splat(INFINITY), column[j]);
        }
        Network<kSide, Values>::sort_line(column);
        HWY_UNROLL(5)
        for (int j = 0; j < kSide; ++j) hn::Store(column[j], tag, sorted[j] + x - left + kEach);
        __builtin_prefetch(rows[kSide - 1] + width + x);
      }
      for (T* line : sorted) {
        if (left == 0) std::fill_n(line + kEach - kRadius, kRadius, line[kEach]);
        if (stop == width) std::fill_n(line + kEach + width - left, kRadius, line[kEach + width - left - 1]);
      }
      for (int64_t x = 0; x < count; x += kEach) {
        Values window[kSide * kSide];
        HWY_UNROLL(25)
        for (int k = 0; k < kSide * kSide; ++k)
          window[k] = hn::LoadU(tag, sorted[k / kSide] + kEach + x + k % kSide - kRadius);
        T* target = out + y * width + left + x;
        const bool is_whole = HWY_LIKELY(x + kEach <= count);
        hn::StoreU(Network<kSide, Values>::median_of_window(window), tag, is_whole ? target : rest);
        if (!is_whole) std::memcpy(target, rest, (count - x) * sizeof(T));
        __builtin_prefetch(target + width);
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
