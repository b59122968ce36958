// Interpolation of a vector of points. Included like device/cpu/vector-inl.hpp.
#if defined(VOXELMILL_SAMPLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_SAMPLE_INL
#undef VOXELMILL_SAMPLE_INL
#else
#define VOXELMILL_SAMPLE_INL
#endif

#include <algorithm>
#include <cmath>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/geometry/warp.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Positions along one axis, as whole pixels and fractions, which keeps them exact in a large frame.
struct Positions {
  Ints whole;
  Floats fraction;
};

/// `first`, then each lane `step` further. The span must be small enough for a float to hold exactly.
HWY_INLINE Positions along_line(double first, Floats offsets) {
  const double base = std::floor(first);
  const Floats relative = hn::Add(offsets, splat(static_cast<float>(first - base))), whole = hn::Floor(relative);
  // Cheaper than a conversion, which guards against overflow.
  const Floats rounder = splat(kRounder);
  const Ints steps = hn::Sub(hn::BitCast(kInts, hn::Add(whole, rounder)), hn::BitCast(kInts, rounder));
  return {hn::Add(steps, hn::Set(kInts, static_cast<int>(base))), hn::Sub(relative, whole)};
}

template <Interpolation kKind>
constexpr int kTaps = kKind == Interpolation::kNearest  ? 1
                      : kKind == Interpolation::kLinear ? 2
                                                        : 4;

template <Interpolation kKind>
HWY_INLINE void tap_weights(Floats t, Floats* weights) {
  const Floats one = splat(1), u = hn::Sub(one, t), tt = hn::Mul(t, t), uu = hn::Mul(u, u);
  if constexpr (kKind == Interpolation::kNearest) {
    weights[0] = one;
  } else if constexpr (kKind == Interpolation::kLinear) {
    weights[0] = u;
    weights[1] = t;
  } else if constexpr (kKind == Interpolation::kCubic) {
    weights[0] = hn::Mul(hn::Mul(t, splat(-0.5F)), uu);
    weights[1] = hn::MulAdd(tt, hn::MulAdd(t, splat(1.5F), splat(-2.5F)), one);
    weights[2] = hn::MulAdd(uu, hn::MulAdd(u, splat(1.5F), splat(-2.5F)), one);
    weights[3] = hn::Mul(hn::Mul(u, splat(-0.5F)), tt);
  } else {
    weights[0] = hn::Mul(uu, hn::Mul(u, splat(1.0F / 6)));
    weights[1] = hn::MulAdd(tt, hn::MulAdd(t, splat(0.5F), splat(-1)), splat(2.0F / 3));
    weights[2] = hn::MulAdd(uu, hn::MulAdd(u, splat(0.5F), splat(-1)), splat(2.0F / 3));
    weights[3] = hn::Mul(tt, hn::Mul(t, splat(1.0F / 6)));
  }
}

template <int kCount>
HWY_INLINE Floats weighted_sum(const Floats* values, const Floats* weights) {
  Floats sum = hn::Mul(values[0], weights[0]);
  HWY_UNROLL(4)
  for (int k = 1; k < kCount; ++k) sum = hn::MulAdd(values[k], weights[k], sum);
  return sum;
}

template <int kCount, class T>
HWY_NOINLINE Floats sample_scattered(const T* frame, int height, int width, Ints xs, Ints ys, const Floats* along_x,
                                     const Floats* along_y) {
  HWY_ALIGN int32_t left[kLanes], top[kLanes];
  HWY_ALIGN T taps[kCount][kCount][kLanes];
  hn::Store(xs, kInts, left);
  hn::Store(ys, kInts, top);
  for (int lane = 0; lane < kLanes; ++lane) {
    HWY_UNROLL(4)
    for (int j = 0; j < kCount; ++j) {
      const T* row = frame + int64_t{std::clamp(top[lane] + j, 0, height - 1)} * width;
      HWY_UNROLL(4)
      for (int i = 0; i < kCount; ++i) taps[j][i][lane] = row[std::clamp(left[lane] + i, 0, width - 1)];
    }
  }
  Floats rows[kCount], values[kCount];
  for (int j = 0; j < kCount; ++j) {
    for (int i = 0; i < kCount; ++i) values[i] = load(taps[j][i]);
    rows[j] = weighted_sum<kCount>(values, along_x);
  }
  return weighted_sum<kCount>(rows, along_y);
}

/// The frame at a vector of points, with taps clamped to it.
///
/// Under a small rotation or stretch, lanes read neighbouring pixels give or take one row and one column. Plain loads
/// and selections then do what would need a gather, several times faster.
template <Interpolation kKind, class T>
HWY_INLINE Floats sample(const T* frame, int height, int width, const Positions& x, const Positions& y) {
  constexpr int kCount = kTaps<kKind>;
  Floats along_x[kCount], along_y[kCount];
  tap_weights<kKind>(x.fraction, along_x);
  tap_weights<kKind>(y.fraction, along_y);
  const Ints back = hn::Set(kInts, kCount == 4 ? 1 : 0), xs = hn::Sub(x.whole, back), ys = hn::Sub(y.whole, back);
  const Ints starts = hn::Sub(xs, lane_numbers(kInts));
  const int left = hn::GetLane(hn::Min(starts, hn::Reverse(kInts, starts))),
            top = hn::GetLane(hn::Min(ys, hn::Reverse(kInts, ys)));
  const Ints right_by = hn::Sub(starts, hn::Set(kInts, left)), down_by = hn::Sub(ys, hn::Set(kInts, top));
  const Ints zero = hn::Zero(kInts), beyond_one = hn::AndNot(hn::Set(kInts, 1), hn::Or(right_by, down_by));
  if (left < 0 || top < 0 || left + kLanes + kCount > width || top + kCount >= height ||
      !hn::AllTrue(kInts, hn::Eq(beyond_one, zero))) {
    return sample_scattered<kCount>(frame, height, width, xs, ys, along_x, along_y);
  }
  const auto in_first_column = hn::RebindMask(kFloats, hn::Eq(right_by, zero));
  const auto in_first_row = hn::RebindMask(kFloats, hn::Eq(down_by, zero));
  Floats rows[kCount + 1], values[kCount + 1];
  const T* row = frame + int64_t{top} * width + left;
  // A slanted line changes rows too often for the processor to foresee what later lines will need.
  __builtin_prefetch(row + int64_t{kCount + 2} * width);
  HWY_UNROLL(5)
  for (int j = 0; j <= kCount; ++j, row += width) {
    HWY_UNROLL(5)
    for (int i = 0; i <= kCount; ++i) values[i] = load(row + i);
    HWY_UNROLL(4)
    for (int i = 0; i < kCount; ++i) values[i] = hn::IfThenElse(in_first_column, values[i], values[i + 1]);
    rows[j] = weighted_sum<kCount>(values, along_x);
  }
  HWY_UNROLL(4)
  for (int j = 0; j < kCount; ++j) rows[j] = hn::IfThenElse(in_first_row, rows[j], rows[j + 1]);
  return weighted_sum<kCount>(rows, along_y);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
