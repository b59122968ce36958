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

/// to[x · to_pitch + y] = from[y · from_pitch + x].
inline void transpose(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t height,
                      int64_t width) {
  constexpr hn::FixedTag<float, 4> kFour;
  for (int64_t y = 0; y < height; y += 4) {
    int64_t x = 0;
    for (; y + 4 <= height && x + 4 <= width; x += 4) {
      const float* source = from + y * from_pitch + x;
      float* target = to + x * to_pitch + y;
      const auto a = hn::LoadU(kFour, source), b = hn::LoadU(kFour, source + from_pitch);
      const auto c = hn::LoadU(kFour, source + 2 * from_pitch), d = hn::LoadU(kFour, source + 3 * from_pitch);
      const auto ac_low = hn::InterleaveLower(kFour, a, c), ac_high = hn::InterleaveUpper(kFour, a, c);
      const auto bd_low = hn::InterleaveLower(kFour, b, d), bd_high = hn::InterleaveUpper(kFour, b, d);
      hn::StoreU(hn::InterleaveLower(kFour, ac_low, bd_low), kFour, target);
      hn::StoreU(hn::InterleaveUpper(kFour, ac_low, bd_low), kFour, target + to_pitch);
      hn::StoreU(hn::InterleaveLower(kFour, ac_high, bd_high), kFour, target + 2 * to_pitch);
      hn::StoreU(hn::InterleaveUpper(kFour, ac_high, bd_high), kFour, target + 3 * to_pitch);
    }
    for (; x < width; ++x) {
      for (int64_t row = y; row < std::min(y + 4, height); ++row) to[x * to_pitch + row] = from[row * from_pitch + x];
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
