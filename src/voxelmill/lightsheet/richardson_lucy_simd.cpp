#include "voxelmill/lightsheet/richardson_lucy_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/lightsheet/richardson_lucy_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void update_row_loop(RowUpdate update, float* row, const float* data, float* estimate, int64_t count, float least_share,
                     const RowExtras& extras) {
  const Floats smallest = splat(std::numeric_limits<float>::min()), largest = splat(std::numeric_limits<float>::max());
  for (int64_t i = 0; i < count; i += kLanes) {
    Floats value = load_some(row + i, count - i);
    if (update == RowUpdate::kData || update == RowUpdate::kRatio) {
      const Floats measured = load_some(data + i, count - i), counts = hn::Max(measured, splat(0));
      const auto known = hn::Le(hn::Abs(measured), largest);
      const Floats divisor = hn::Max(value, hn::Max(hn::Mul(counts, splat(least_share)), smallest));
      value = update == RowUpdate::kData ? hn::IfThenElseZero(known, counts)
                                         : hn::IfThenElse(known, hn::Div(counts, divisor), splat(1));
    } else {
      const bool is_first = update == RowUpdate::kFirstEstimate;
      if (extras.coverage != nullptr) {
        // Missing voxels gave a ratio of 1. Where almost nothing is seen, the steps stay short.
        const Floats seen = hn::Max(load_some(extras.coverage + i, count - i), splat(is_first ? 1e-3F : 0.05F));
        value = is_first ? hn::Div(value, seen) : hn::Add(hn::Div(hn::Sub(value, splat(1)), seen), splat(1));
      }
      value = hn::Max(value, splat(0));
      if (update == RowUpdate::kEstimate) value = hn::Mul(value, load_some(estimate + i, count - i));
      // Dark voxels fall geometrically, and subnormal numbers are slow.
      value = hn::IfThenZeroElse(hn::Lt(value, splat(1e-30F)), value);
      if (extras.previous != nullptr) {
        const Floats before = is_first ? value : load_some(extras.previous + i, count - i);
        store_some(value, extras.previous + i, count - i);
        const Floats growth = hn::Clamp(hn::Div(value, hn::Max(before, smallest)), splat(0.1F), splat(2));
        value = hn::Mul(value, hn::MulAdd(hn::Sub(growth, splat(1)), splat(extras.momentum), splat(1)));
      }
      store_some(value, estimate + i, count - i);
    }
    store_some(value, row + i, count - i);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(update_row_loop);

void update_row(RowUpdate update, float* row, const float* data, float* estimate, int64_t count, float least_share,
                const RowExtras& extras) {
  HWY_DYNAMIC_DISPATCH(update_row_loop)(update, row, data, estimate, count, least_share, extras);
}

}  // namespace voxelmill
#endif
