// The exponential in the bilateral filter's weights. Included as device/cpu/vector-inl.hpp is, and after it.
#if defined(VOXELMILL_FALLOFF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_FALLOFF_INL
#undef VOXELMILL_FALLOFF_INL
#else
#define VOXELMILL_FALLOFF_INL
#endif

#include <hwy/highway.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// While one lives, this thread takes subnormal numbers as 0. Weights fall that low, and some processors then crawl.
class FlushToZero {
 public:
#if HWY_ARCH_X86
  FlushToZero() { _mm_setcsr(earlier_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushToZero() { _mm_setcsr(earlier_); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;

 private:
  unsigned earlier_ = _mm_getcsr();
#endif
};

// fall_off replaces each x <= 0 by kFalloffPeak · 2^x, within 4e-6 of its value, and by exactly 0 far enough down: a
// floor, however low, would let a fill value of 1e30 pull at its neighbours. The peak makes the polynomial's highest
// term 1. That turns a multiply-add into an addition, which AMD's processors run beside them.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

/// The other terms, for [0, 1].
constexpr float kFalloffTerms[] = {3.8909391F, 17.970187F, 51.616934F, 74.478492F};
constexpr float kFalloffPeak = kFalloffTerms[3];

/// AVX-512 has one instruction for x - floor(x), and one to multiply by 2^floor(x).
/// The steps depend on each other, so several vectors at once run much faster than one after another.
template <int kCount>
HWY_INLINE void fall_off(Floats (&x)[kCount]) {
  Floats rest[kCount], power[kCount];
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k)
    rest[k] = Floats{_mm512_reduce_ps(x[k].raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  HWY_UNROLL(4)
  for (int term = 0; term < 4; ++term) {
    const Floats next = splat(kFalloffTerms[term]);
    HWY_UNROLL(8)
    for (int k = 0; k < kCount; ++k)
      power[k] = term == 0 ? hn::Add(rest[k], next) : hn::MulAdd(rest[k], power[k], next);
  }
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) x[k] = Floats{_mm512_scalef_ps(power[k].raw, x[k].raw)};
}

#else

/// For [-1/2, 1/2], as (r² + a) · (r · (r + b) + c) + d, whose factors do not wait for each other.
constexpr float kFalloffTerms[] = {12.397935F, 5.8340057F, 12.671943F, -52.752888F};
constexpr float kFalloffPeak = kFalloffTerms[0] * kFalloffTerms[2] + kFalloffTerms[3];

struct SplitExponent {
  Floats drop;  ///< What the whole part takes off a float's bits.
  Floats rest;
};

/// `x` must not be infinite.
HWY_INLINE SplitExponent split_exponent(Floats x) {
  const Floats whole = hn::Round(x);
  return {hn::Mul(whole, splat(-0x1p23F)), hn::Sub(x, whole)};
}

/// Anything too large becomes 2^31 or one less, as an unsigned number. Highway would spend time on mending that.
HWY_INLINE Ints truncate(Floats x) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(x.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_SSE4
  return Ints{_mm_cvttps_epi32(x.raw)};
#else
  return hn::ConvertTo(kInts, x);
#endif
}

/// The subtraction stops at an exponent of 0, which leaves a subnormal number at most.
HWY_INLINE Floats power_of(const SplitExponent& x) {
  const Floats first = hn::MulAdd(x.rest, x.rest, splat(kFalloffTerms[0]));
  const Floats second = hn::MulAdd(x.rest, hn::Add(x.rest, splat(kFalloffTerms[1])), splat(kFalloffTerms[2]));
  const Floats power = hn::MulAdd(first, second, splat(kFalloffTerms[3]));
  const hn::Repartition<uint16_t, FloatTag> halves;
  return hn::BitCast(kFloats, hn::SaturatedSub(hn::BitCast(halves, power), hn::BitCast(halves, truncate(x.drop))));
}

template <int kCount>
HWY_INLINE void fall_off(Floats (&x)[kCount]) {
  SplitExponent parts[kCount];
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) parts[k] = split_exponent(hn::Max(x[k], splat(-256.0F)));
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) x[k] = power_of(parts[k]);
}

#endif

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
