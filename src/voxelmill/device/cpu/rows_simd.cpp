#include <algorithm>

#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/device/cpu/rows_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <class From, class To>
void convert(const From* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store_some(load_some(from + i, count - i), to + i, count - i);
}

void load_row_loop(const void* from, DType type, float* to, int64_t count) {
  with_native_type(type, [&]<class T>(T) { convert(static_cast<const T*>(from), to, count); });
}

void store_row_loop(const float* from, void* to, DType type, int64_t count) {
  with_native_type(type, [&]<class T>(T) { convert(from, static_cast<T*>(to), count); });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(load_row_loop);
HWY_EXPORT(store_row_loop);

void load_row(const void* from, DType type, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(load_row_loop)(from, type, to, count);
}

void store_row(const float* from, void* to, DType type, int64_t count) {
  HWY_DYNAMIC_DISPATCH(store_row_loop)(from, to, type, count);
}

void load_row_clamped(const void* row, DType type, int64_t width, int64_t first, float* to, int64_t count) {
  read_clamped(width, 1, first, to, count, [&](int64_t from, int64_t inside, float* values) {
    load_row(static_cast<const char*>(row) + from * size_of(type), type, values, inside);
  });
}

}  // namespace voxelmill
#endif
