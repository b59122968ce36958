#include "voxelmill/pixel/merge.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/pixel/merge_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void merge_loop(Merge merge, const float* values, float weight, float* results, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats value = load_some(values + i, count - i), result = load_some(results + i, count - i);
    if (merge == Merge::kWeightedSum) {
      store_some(hn::MulAdd(value, splat(weight), result), results + i, count - i);
    } else {
      const auto better = merge == Merge::kMinimum ? hn::Lt(value, result) : hn::Gt(value, result);
      store_some(hn::IfThenElse(hn::Or(better, hn::IsNaN(result)), value, result), results + i, count - i);
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(merge_loop);

void merge_row(Merge merge, const float* values, float weight, float* results, int64_t count) {
  HWY_DYNAMIC_DISPATCH(merge_loop)(merge, values, weight, results, count);
}

}  // namespace voxelmill
#endif
