// What a RayRule and a PixelRule do to sums. Included after vector-inl.hpp, once for each instruction set.
#if defined(VOXELMILL_FINISH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_FINISH_INL
#undef VOXELMILL_FINISH_INL
#else
#define VOXELMILL_FINISH_INL
#endif

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/projector_simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

HWY_INLINE Floats per_weight(Floats weight, const tomo::Lattice& g) {
  return hn::IfThenElseZero(hn::Gt(weight, splat(g.negligible)), hn::Div(splat(1), weight));
}

HWY_INLINE void finish_rays(const tomo::RayPass& pass, Floats sum, Floats length, int64_t index, int count) {
  const Floats value = pass.data != nullptr ? hn::Sub(load_some(pass.data + index, count), sum) : sum;
  if (pass.misfit != nullptr) store_some(value, pass.misfit + index, count);
  store_some(pass.per_length ? hn::Mul(value, per_weight(length, pass.lattice)) : value, pass.sinogram + index, count);
}

inline void finish_pixels(const tomo::PixelPass& pass, const float* sums, const float* weights, int64_t first,
                          int count) {
  const tomo::PixelRule& rule = pass.rule;
  for (int i = 0; i < count; i += kLanes) {
    float* pixels = pass.image + first + i;
    Floats value = hn::Mul(load(sums + i), splat(rule.gain));
    if (rule.per_weight != 0) value = hn::Mul(value, per_weight(load(weights + i), pass.lattice));
    if (rule.adds != 0) value = hn::Add(value, load_some(pixels, count - i));
    const auto under = hn::Lt(value, splat(rule.lower)), over = hn::Gt(value, splat(rule.upper));
    store_some(hn::IfThenElse(under, splat(rule.lower), hn::IfThenElse(over, splat(rule.upper), value)), pixels,
               count - i);
    if (pass.masks == nullptr) continue;
    uint8_t* masks = pass.masks + first + i;
    const Floats bit = hn::IfThenElseZero(hn::Or(under, over), splat(static_cast<float>(rule.mask_bit)));
    store_some(hn::Add(load_some(masks, count - i), bit), masks, count - i);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
