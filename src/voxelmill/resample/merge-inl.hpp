// Merges vectors. Included as device/cpu/vector-inl.hpp is.
#if defined(VOXELMILL_MERGE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_MERGE_INL
#undef VOXELMILL_MERGE_INL
#else
#define VOXELMILL_MERGE_INL
#endif

#include <cmath>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/resample/merge.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

template <Merge kMerge>
HWY_INLINE Floats merge_start() {
  return splat(kMerge == Merge::kWeightedSum ? 0 : NAN);
}

template <Merge kMerge>
HWY_INLINE auto beats(Floats value, Floats result) {
  return kMerge == Merge::kMinimum ? hn::Lt(value, result) : hn::Gt(value, result);
}

template <Merge kMerge>
HWY_INLINE Floats merged(Floats result, Floats value, Floats weight) {
  if constexpr (kMerge == Merge::kWeightedSum) {
    return hn::MulAdd(value, weight, result);
  } else {
    return hn::IfThenElse(hn::Or(beats<kMerge>(value, result), hn::IsNaN(result)), value, result);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
