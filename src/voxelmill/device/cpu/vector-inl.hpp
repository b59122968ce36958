// Helpers for vector loops. A *_simd.cpp file includes this after <hwy/foreach_target.h> and <hwy/highway.h>.
// The guard flips with each instruction set, so that the file is read once for each.
#if defined(VOXELMILL_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_VECTOR_INL
#undef VOXELMILL_VECTOR_INL
#else
#define VOXELMILL_VECTOR_INL
#endif

#include <hwy/highway.h>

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

/// Rounds to the nearest (ties to even) and saturates; NaN becomes 0 in an integer type.
template <class T>
HWY_INLINE void store(Floats values, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(values, kFloats, to);
  } else {
    const hn::Rebind<T, FloatTag> narrow;
    const Floats known = hn::IfThenElseZero(hn::Eq(values, values), values);
    const Floats bounded = hn::Clamp(known, splat(std::numeric_limits<T>::min()), splat(std::numeric_limits<T>::max()));
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(bounded)), narrow, to);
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

/// 2^x for x <= 0, within 3e-6 of its value; at least 2^-126, and that also for NaN.
HWY_INLINE Floats exp2_negative(Floats x) {
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits, ready to shift into the exponent.
  const Floats magic = splat(12582912.0F);
  x = hn::Max(x, splat(-125.0F));
  const Floats shifted = hn::Add(x, magic);
  const Floats rest = hn::Sub(x, hn::Sub(shifted, magic));
  Floats power = hn::MulAdd(rest, splat(9.5828542e-3F), splat(5.5906426e-2F));
  power = hn::MulAdd(rest, power, splat(2.4024099e-1F));
  power = hn::MulAdd(rest, power, splat(6.9312420e-1F));
  power = hn::MulAdd(rest, power, splat(1.0F));
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(kInts, power), hn::ShiftLeft<23>(hn::BitCast(kInts, shifted))));
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
