// The rule of rounding.hpp, for vectors. Included as device/cpu/vector-inl.hpp is.
#if defined(VOXELMILL_ROUNDING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_ROUNDING_INL
#undef VOXELMILL_ROUNDING_INL
#else
#define VOXELMILL_ROUNDING_INL
#endif

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/stream/rounding.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Moves small values by less than a half, so that their nearest whole numbers are right on average.
HWY_INLINE Floats dithered(Floats values, int64_t place) {
  const auto is_small = hn::Lt(hn::Abs(values), splat(kFewCounts));
  if (hn::AllFalse(kFloats, is_small)) return values;
  const hn::RebindToUnsigned<FloatTag> words;
  const auto places = hn::Add(lane_numbers(words), hn::Set(words, static_cast<uint32_t>(place)));
  const auto level = hn::BitCast(words, hn::MulAdd(values, splat(251.3F), splat(kRounder)));
  auto hash = hn::Mul(hn::Add(places, hn::Mul(level, hn::Set(words, 0x632be5abU))), hn::Set(words, 0x9e3779b1U));
  hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<16>(hash)), hn::Set(words, 0x85ebca6bU));
  // Fourteen bits of the hash, as a float between 1 and 2 that stays clear of both.
  const auto draw = hn::Or(hn::ShiftLeft<9>(hn::ShiftRight<18>(hash)), hn::Set(words, 0x3f800100U));
  return hn::IfThenElse(is_small, hn::Add(values, hn::Sub(hn::BitCast(kFloats, draw), splat(1.5F))), values);
}

/// As store_some, for averages whose first has this place.
template <class T>
HWY_INLINE void store_average(Floats values, T* to, int64_t count, int64_t place) {
  store_some(std::is_integral_v<T> ? dithered(values, place) : values, to, count);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
