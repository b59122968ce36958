#include "voxelmill/tomo/correct/stripes_simd.hpp"

#include <algorithm>
#include <bit>

#include "voxelmill/core/array.hpp"
#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/correct/stripes_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

/// Between a float's bits and an integer of the same order, either way.
HWY_INLINE Ints flip_negative(Ints bits) {
  return hn::Xor(bits, hn::And(hn::ShiftRight<31>(bits), hn::Set(kInts, INT32_MAX)));
}

/// Sorts each lane by itself, with a bitonic network.
void sort_lanes(int32_t* keys, int64_t padded) {
  for (int64_t block = 2; block <= padded; block *= 2) {
    for (int64_t gap = block / 2; gap > 0; gap /= 2) {
      for (int64_t pair = 0; pair < padded / 2; ++pair) {
        const int64_t low = 2 * pair - (pair & (gap - 1));
        int32_t *first = keys + low * kLanes, *second = first + gap * kLanes;
        if ((low & block) != 0) std::swap(first, second);
        const Ints a = hn::Load(kInts, first), b = hn::Load(kInts, second);
        hn::Store(hn::Min(a, b), kInts, first);
        hn::Store(hn::Max(a, b), kInts, second);
      }
    }
  }
}

}  // namespace

void column_quantiles_loop(const float* sinogram, float* quantiles, int64_t views, int64_t bins, int64_t pitch,
                           int64_t knots) {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(views)));
  parallel_for(bins, kLanes, [&](int64_t first, int64_t end) {
    const Array scratch = Array::empty(DType::kI32, {padded, kLanes});
    auto* keys = scratch.data<int32_t>();
    std::fill(keys + views * kLanes, keys + padded * kLanes, INT32_MAX);
    for (int64_t view = 0; view < views; ++view) {
      hn::Store(flip_negative(hn::BitCast(kInts, load_some(sinogram + view * pitch + first, end - first))), kInts,
                keys + view * kLanes);
    }
    sort_lanes(keys, padded);
    for (int64_t knot = 0; knot < knots; ++knot) {
      const Ints key = hn::Load(kInts, keys + (2 * knot + 1) * views / (2 * knots) * kLanes);
      store_some(hn::BitCast(kFloats, flip_negative(key)), quantiles + knot * bins + first, end - first);
    }
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(column_quantiles_loop);

void tomo::column_quantiles(const float* sinogram, float* quantiles, int64_t views, int64_t bins, int64_t pitch,
                            int64_t knots) {
  HWY_DYNAMIC_DISPATCH(column_quantiles_loop)(sinogram, quantiles, views, bins, pitch, knots);
}

}  // namespace voxelmill
#endif
