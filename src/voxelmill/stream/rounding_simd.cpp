#include "voxelmill/stream/rounding_simd.hpp"

#include "voxelmill/stream/rounding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/stream/rounding_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/stream/rounding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <class T>
void store_run(const float* from, T* to, int64_t count, int64_t place) {
  for (int64_t i = 0; i < count; i += kLanes)
    store_average(load_some(from + i, count - i), to + i, count - i, place + i);
}

void store_averages_loop(const float* from, void* to, DType type, int64_t count, int64_t place) {
  with_native_type(type, [&]<class T>(T) { store_run(from, static_cast<T*>(to), count, place); });
}

void dither_loop(const float* from, float* to, int64_t count, int64_t place) {
  for (int64_t i = 0; i < count; i += kLanes)
    store_some(dithered(load_some(from + i, count - i), place + i), to + i, count - i);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(store_averages_loop);
HWY_EXPORT(dither_loop);

void store_averages(const float* from, void* to, DType type, int64_t count, int64_t place) {
  HWY_DYNAMIC_DISPATCH(store_averages_loop)(from, to, type, count, place);
}

void dither_row(const float* from, float* to, int64_t count, int64_t place) {
  HWY_DYNAMIC_DISPATCH(dither_loop)(from, to, count, place);
}

}  // namespace voxelmill
#endif
