// Reads a line at a vector of nearby indices. Included after vector-inl.hpp, once for each instruction set.
#if defined(VOXELMILL_LOOKUP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_LOOKUP_INL
#undef VOXELMILL_LOOKUP_INL
#else
#define VOXELMILL_LOOKUP_INL
#endif

#include <algorithm>
#include <cmath>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

HWY_INLINE Ints splat_int(int value) { return hn::Set(kInts, value); }
/// The weight of linear interpolation, with flanks that may be steeper about their middle.
HWY_INLINE Floats share(Floats distance, float steepness) {
  return hn::Clamp(hn::NegMulAdd(hn::Abs(distance), splat(steepness), splat(0.5F + 0.5F * steepness)), splat(0),
                   splat(1));
}

/// The elements from index − before to index + after of lines of one length. Where they lie within two vectors, which
/// is nearly always, a permutation takes the place of a gather that costs several times as much.
class Window {
 public:
  HWY_INLINE Window(Ints index, int before, int after, int length) : index_(index), length_(length) {
    const int lowest = std::min(hn::GetLane(index), hn::GetLane(hn::Reverse(kInts, index)));
    first_ = std::max(std::min(lowest - before, length - 2 * kLanes), 0);
    const Ints low = hn::Max(hn::Sub(index, splat_int(before)), splat_int(0));
    const Ints high = hn::Min(hn::Add(index, splat_int(after)), splat_int(length - 1));
    fits_ = length >= 2 * kLanes && hn::AllTrue(kInts, hn::And(hn::Gt(low, splat_int(first_ - 1)),
                                                               hn::Lt(high, splat_int(first_ + 2 * kLanes))));
  }

  /// Where index + tap is within the line.
  HWY_INLINE auto inside(int tap) const {
    return hn::RebindMask(kFloats,
                          hn::And(hn::Gt(index_, splat_int(-1 - tap)), hn::Lt(index_, splat_int(length_ - tap))));
  }

  /// line[index + tap], or zero outside the line.
  HWY_INLINE Floats at(const float* line, int tap) const {
    if (HWY_UNLIKELY(!fits_)) {
      const Ints held = hn::Clamp(hn::Add(index_, splat_int(tap)), splat_int(0), splat_int(length_ - 1));
      return hn::IfThenElseZero(inside(tap), hn::GatherIndex(kFloats, line, held));
    }
    const Ints offset = hn::Add(index_, splat_int(tap - first_));
    const auto lanes = hn::IndicesFromVec(kFloats, hn::And(offset, splat_int(kLanes - 1)));
    const Floats value = hn::IfThenElse(hn::RebindMask(kFloats, hn::Lt(offset, splat_int(kLanes))),
                                        hn::TableLookupLanes(load(line + first_), lanes),
                                        hn::TableLookupLanes(load(line + first_ + kLanes), lanes));
    return hn::IfThenElseZero(inside(tap), value);
  }

 private:
  Ints index_;
  int length_;
  int first_;
  bool fits_;
};

/// Part of a longer line: `count` elements, of which the first has index `first`.
struct LinePart {
  int first, count;
};

/// out[i] += gain · Σ share((j − position(i)) / radius) · in[j], where position(i) = (i − from) · scale + to and the
/// indices are those of the whole lines. `out` is padded to whole vectors.
HWY_INLINE void add_resampled(const float* in, LinePart source, float* out, LinePart target, float from, float scale,
                              float to, float radius, float steepness, float gain) {
  const int reach = static_cast<int>(std::ceil(radius));
  const Floats sharpness = splat(1 / radius);
  for (int i = 0; i < target.count; i += kLanes) {
    const Floats offset = hn::Sub(counting(static_cast<float>(target.first + i)), splat(from));
    const Floats position = hn::MulAdd(offset, splat(scale), splat(to)), whole = hn::Floor(position);
    const Floats fraction = hn::Sub(position, whole);
    const Window window(hn::Sub(hn::ConvertTo(kInts, whole), splat_int(source.first)), reach - 1, reach, source.count);
    Floats sum = splat(0);
    for (int tap = 1 - reach; tap <= reach; ++tap) {
      const Floats weight = share(hn::Mul(hn::Sub(fraction, splat(static_cast<float>(tap))), sharpness), steepness);
      sum = hn::MulAdd(window.at(in, tap), weight, sum);
    }
    store(hn::MulAdd(sum, splat(gain), load(out + i)), out + i);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
