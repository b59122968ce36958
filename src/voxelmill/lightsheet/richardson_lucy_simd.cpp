#include "voxelmill/lightsheet/richardson_lucy_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/lightsheet/richardson_lucy_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void update_row_loop(RowUpdate update, float* row, const float* data, float* estimate, int64_t count,
                     float least_share) {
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
      value = hn::Max(value, splat(0));
      if (update == RowUpdate::kEstimate) value = hn::Mul(value, load_some(estimate + i, count - i));
      // Dark voxels fall geometrically, and subnormal numbers are slow.
      value = hn::IfThenZeroElse(hn::Lt(value, splat(1e-30F)), value);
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

void update_row(RowUpdate update, float* row, const float* data, float* estimate, int64_t count, float least_share) {
  HWY_DYNAMIC_DISPATCH(update_row_loop)(update, row, data, estimate, count, least_share);
}

}  // namespace voxelmill
#endif
