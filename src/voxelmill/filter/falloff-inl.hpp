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

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// A polynomial for 2^x on [0, 1], scaled so that its highest term, which is left out, is 1.
constexpr float kFalloffTerms[] = {3.8909391F, 17.970187F, 51.616934F, 74.478492F};
#else
/// The same on [-1/2, 1/2].
constexpr float kFalloffTerms[] = {5.8340057F, 25.069878F, 72.329620F, 104.35304F};
#endif
constexpr float kFalloffPeak = kFalloffTerms[3];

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

/// Replaces each x <= 0 by kFalloffPeak · 2^x, within 3e-6 of its value. The scale turns a multiply-add into an
/// addition, which AMD's processors run beside them. The steps depend on each other, so several vectors at once
/// run much faster than one after another.
template <int kCount>
HWY_INLINE void fall_off(Floats (&x)[kCount]) {
  Floats rest[kCount], power[kCount];
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // AVX-512 has one instruction for x - floor(x), and one to multiply by 2^floor(x).
    rest[k] = Floats{_mm512_reduce_ps(x[k].raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
#else
    // The whole part is left in the low bits, ready to shift into the exponent.
    const Floats bounded = hn::Max(x[k], splat(-100.0F));
    x[k] = hn::Add(bounded, splat(kRounder));
    rest[k] = hn::Sub(bounded, hn::Round(bounded));
#endif
  }
  HWY_UNROLL(4)
  for (int term = 0; term < 4; ++term) {
    const Floats next = splat(kFalloffTerms[term]);
    HWY_UNROLL(8)
    for (int k = 0; k < kCount; ++k)
      power[k] = term == 0 ? hn::Add(rest[k], next) : hn::MulAdd(rest[k], power[k], next);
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

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
