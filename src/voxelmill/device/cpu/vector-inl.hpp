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

/// Replaces each x <= 0 by 2^x, within 3e-6 of its value. It stops at 2^-100, since products with less would be slow
/// subnormals. The steps depend on each other, so several vectors at once run much faster than one after another.
template <int kCount>
HWY_INLINE void exp2_negative(Floats (&x)[kCount]) {
  Floats rest[kCount], power[kCount];
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // AVX-512 has one instruction for x - floor(x), and one to multiply by 2^floor(x).
  constexpr float kTerms[] = {1.3426695e-02F, 5.2242453e-02F, 2.4128022e-01F, 6.9304484e-01F, 1.0F};
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) {
    x[k] = hn::Max(x[k], splat(-100.0F));
    rest[k] = Floats{_mm512_reduce_ps(x[k].raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  }
#else
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits, ready to shift into the exponent.
  constexpr float kTerms[] = {9.5828542e-3F, 5.5906426e-2F, 2.4024099e-1F, 6.9312420e-1F, 1.0F};
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) {
    const Floats bounded = hn::Max(x[k], splat(-100.0F)), magic = splat(12582912.0F);
    x[k] = hn::Add(bounded, magic);
    rest[k] = hn::Sub(bounded, hn::Sub(x[k], magic));
  }
#endif
  HWY_UNROLL(4)
  for (int term = 1; term < 5; ++term) {
    HWY_UNROLL(8)
    for (int k = 0; k < kCount; ++k)
      power[k] = hn::MulAdd(rest[k], term == 1 ? splat(kTerms[0]) : power[k], splat(kTerms[term]));
  }
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    x[k] = Floats{_mm512_scalef_ps(power[k].raw, x[k].raw)};
#else
    x[k] = hn::BitCast(kFloats, hn::Add(hn::BitCast(kInts, power[k]), hn::ShiftLeft<23>(hn::BitCast(kInts, x[k]))));
#endif
  }
}

HWY_INLINE Floats exp2_negative(Floats x) {
  Floats one[] = {x};
  exp2_negative(one);
  return one[0];
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
