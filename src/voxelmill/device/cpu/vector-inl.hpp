// Helpers for vector loops. A *_simd.cpp file includes this after <hwy/foreach_target.h> and <hwy/highway.h>.
// The guard flips with each instruction set, so that the file is read once for each.
#if defined(VOXELMILL_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_VECTOR_INL
#undef VOXELMILL_VECTOR_INL
#else
#define VOXELMILL_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
/// Adding this, 1.5 · 2^23, to a float under 2^22 rounds it to a whole number and leaves that in the low bits.
constexpr float kRounder = 12582912.0F;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE float sum_lanes(Floats values) { return hn::GetLane(hn::SumOfLanes(kFloats, values)); }

/// kLanes elements of a native type as floats, from any address.
template <class T>
HWY_INLINE Floats load(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(kFloats, from);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<T, FloatTag>(), from)));
  }
}

/// 0, 1, ... Highway's Iota can compile to a scalar loop through memory, which stalls the load after it.
template <class Tag>
HWY_INLINE auto lane_numbers(Tag tag) {
  static constexpr hn::TFromD<Tag> kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  static_assert(std::size(kNumbers) >= kLanes);
  return hn::LoadU(tag, kNumbers);
}

/// first, first + 1, ...
HWY_INLINE Floats counting(float first) { return hn::Add(lane_numbers(kFloats), splat(first)); }

/// Rounds to the nearest (ties to even) and saturates; NaN becomes 0 in an integer type.
template <class T>
HWY_INLINE void store(Floats values, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(values, kFloats, to);
  } else {
    using Bits = std::make_unsigned_t<T>;
    const hn::Rebind<Bits, FloatTag> narrow;
    const Floats numbers = hn::IfThenElseZero(hn::Eq(values, values), values);
    const Floats bounded =
        hn::Clamp(numbers, splat(std::numeric_limits<T>::min()), splat(std::numeric_limits<T>::max()));
    const auto whole = hn::BitCast(hn::RebindToUnsigned<FloatTag>(), hn::Add(bounded, splat(kRounder)));
    hn::StoreU(hn::TruncateTo(narrow, whole), narrow, reinterpret_cast<Bits*>(to));
  }
}

/// As load and store, for the first `count` lanes only (or all, if it is more), so as not to pass an array's end.
template <class T>
HWY_INLINE Floats load_some(const T* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return load(from);
  T padded[kLanes] = {};
  std::memcpy(padded, from, count * sizeof(T));
  return load(padded);
}

template <class T>
HWY_INLINE void store_some(Floats values, T* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return store(values, to);
  T padded[kLanes];
  store(values, padded);
  std::memcpy(to, padded, count * sizeof(T));
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
