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

/// While one lives, this thread's subnormal results are 0. Weights fall that low, and some processors then crawl.
class FlushToZero {
 public:
#if HWY_ARCH_X86
  FlushToZero() { _mm_setcsr(earlier_ | _MM_FLUSH_ZERO_ON); }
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

/// The steps depend on each other, so several vectors at once run much faster than one after another.
template <int kCount>
HWY_INLINE void fall_off(Floats (&x)[kCount]) {
  // AVX-512 has one instruction for x - floor(x), and one to multiply by 2^floor(x).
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
constexpr float kFalloffPeak = (kFalloffTerms[0] * kFalloffTerms[2] + kFalloffTerms[3]) / 2;

/// One under a float's own bias, which halves the peak. It must be even, for both parts to round a tie the same way.
constexpr float kFalloffBias = 126;

/// The whole part is in the low bits, biased, ready to shift into the exponent.
struct SplitExponent {
  Floats whole, rest;
};

HWY_INLINE Floats bound_exponent(Floats x) { return hn::Max(x, splat(-kFalloffBias)); }

HWY_INLINE SplitExponent split_exponent(Floats bounded) {
  return {hn::Add(bounded, splat(kRounder + kFalloffBias)), hn::Sub(bounded, hn::Round(bounded))};
}

HWY_INLINE Floats power_of(const SplitExponent& x) {
  const Floats first = hn::MulAdd(x.rest, x.rest, splat(kFalloffTerms[0]));
  const Floats second = hn::MulAdd(x.rest, hn::Add(x.rest, splat(kFalloffTerms[1])), splat(kFalloffTerms[2]));
  const Floats scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, x.whole)));
  return hn::Mul(hn::MulAdd(first, second, splat(kFalloffTerms[3])), scale);
}

template <int kCount>
HWY_INLINE void fall_off(Floats (&x)[kCount]) {
  SplitExponent parts[kCount];
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) parts[k] = split_exponent(bound_exponent(x[k]));
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) x[k] = power_of(parts[k]);
}

#endif

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
