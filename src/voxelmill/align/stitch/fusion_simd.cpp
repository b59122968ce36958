#include "voxelmill/align/stitch/fusion_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/align/stitch/fusion_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <class T>
void mix_rows_of(const void* const* rows, const float* weights, int row_count, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Floats sum = splat(0);
    for (int k = 0; k < row_count; ++k)
      sum = hn::MulAdd(load_some(static_cast<const T*>(rows[k]) + i, count - i), splat(weights[k]), sum);
    store_some(sum, to + i, count - i);
  }
}

void mix_rows_loop(const void* const* rows, const float* weights, int row_count, DType type, float* to, int64_t count) {
  with_native_type(type, [&]<class T>(T) { mix_rows_of<T>(rows, weights, row_count, to, count); });
}

void add_row_loop(const mosaic::TileRow& row, float* means, float* weights, int64_t count) {
  const Floats zero = splat(0), one = splat(1);
  for (int64_t i = 0; i < count; i += kLanes) {
    const int64_t left = count - i;
    Floats value = load_some(row.values + i, left);
    if (row.shading_above != nullptr) {
      const Floats above = load_some(row.shading_above + i, left), below = load_some(row.shading_below + i, left);
      const Floats shading = hn::MulAdd(hn::Sub(below, above), splat(row.between), above);
      value = hn::MulAdd(hn::Sub(value, splat(row.dark)), hn::Sub(hn::Div(one, shading), one), value);
    }
    const Floats weight = hn::Mul(load_some(row.column_weights + i, left), splat(row.row_weight));
    const Floats old_mean = load_some(means + i, left), old_weight = load_some(weights + i, left);
    Floats mean = hn::IfThenElse(hn::Gt(weight, old_weight), value, old_mean), total = hn::Max(weight, old_weight);
    if (row.blends) {
      total = hn::Add(weight, hn::Max(old_weight, zero));
      mean = hn::IfThenElse(hn::Gt(old_weight, zero),
                            hn::MulAdd(hn::Sub(value, old_mean), hn::Div(weight, total), old_mean), value);
    }
    const auto is_number = hn::Eq(value, value);
    store_some(hn::IfThenElse(is_number, mean, old_mean), means + i, left);
    store_some(hn::IfThenElse(is_number, total, hn::IfThenElse(hn::Eq(old_weight, zero), splat(-1), old_weight)),
               weights + i, left);
  }
}

void finish_row_loop(float* means, const float* weights, float fill, int64_t count) {
  const Floats zero = splat(0), unknown = splat(std::numeric_limits<float>::quiet_NaN());
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats weight = load_some(weights + i, count - i);
    const Floats missing = hn::IfThenElse(hn::Eq(weight, zero), splat(fill), unknown);
    store_some(hn::IfThenElse(hn::Gt(weight, zero), load_some(means + i, count - i), missing), means + i, count - i);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(mix_rows_loop);
HWY_EXPORT(add_row_loop);
HWY_EXPORT(finish_row_loop);

void mosaic::mix_rows(const void* const* rows, const float* weights, int row_count, DType type, float* to,
                      int64_t count) {
  HWY_DYNAMIC_DISPATCH(mix_rows_loop)(rows, weights, row_count, type, to, count);
}

void mosaic::add_row(const TileRow& row, float* means, float* weights, int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_row_loop)(row, means, weights, count);
}

void mosaic::finish_row(float* means, const float* weights, float fill, int64_t count) {
  HWY_DYNAMIC_DISPATCH(finish_row_loop)(means, weights, fill, count);
}

}  // namespace voxelmill
#endif
