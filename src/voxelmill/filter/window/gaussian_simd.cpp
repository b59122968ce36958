#include "voxelmill/filter/window/gaussian_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/window/gaussian_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/stream/rounding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <class T>
void sum_rows(const float* const* rows, const float* weights, int radius, T* out, int64_t count, int64_t place) {
  const float* const* centre = rows + radius;
  // Enough independent sums to hide the latency of a multiply-add.
  constexpr int kSums = 8;
  int64_t i = 0;
  for (; i + kSums * kLanes <= count; i += kSums * kLanes) {
    Floats sums[kSums];
    HWY_UNROLL(8)
    for (int j = 0; j < kSums; ++j) sums[j] = hn::Mul(load(centre[0] + i + j * kLanes), splat(weights[0]));
    for (int k = 1; k <= radius; ++k) {
      const float *before = centre[-k] + i, *after = centre[k] + i;
      const Floats weight = splat(weights[k]);
      HWY_UNROLL(8)
      for (int j = 0; j < kSums; ++j) {
        sums[j] = hn::MulAdd(hn::Add(load(before + j * kLanes), load(after + j * kLanes)), weight, sums[j]);
      }
    }
    HWY_UNROLL(8)
    for (int j = 0; j < kSums; ++j) store_average(sums[j], out + i + j * kLanes, kLanes, place + i + j * kLanes);
  }
  for (; i < count; i += kLanes) {
    Floats sum = hn::Mul(load_some(centre[0] + i, count - i), splat(weights[0]));
    for (int k = 1; k <= radius; ++k) {
      const Floats pair = hn::Add(load_some(centre[-k] + i, count - i), load_some(centre[k] + i, count - i));
      sum = hn::MulAdd(pair, splat(weights[k]), sum);
    }
    store_average(sum, out + i, count - i, place + i);
  }
}

void symmetric_sum_loop(const float* const* rows, const float* weights, int radius, void* out, DType type,
                        int64_t count, int64_t place) {
  with_native_type(type, [&]<class T>(T) { sum_rows(rows, weights, radius, static_cast<T*>(out), count, place); });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(symmetric_sum_loop);

void symmetric_sum(const float* const* rows, const float* weights, int radius, void* out, DType type, int64_t count,
                   int64_t place) {
  HWY_DYNAMIC_DISPATCH(symmetric_sum_loop)(rows, weights, radius, out, type, count, place);
}

}  // namespace voxelmill
#endif
