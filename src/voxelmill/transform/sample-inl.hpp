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
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/transform/warp_simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Positions along one axis, as whole pixels and fractions, which keeps them exact in a large frame.
struct Positions {
  Ints whole;
  Floats fraction;
};

/// Whole numbers under 2^22 as integers. Cheaper than a conversion, which guards against overflow.
HWY_INLINE Ints small_ints(Floats whole) {
  const Floats rounder = splat(kRounder);
  return hn::Sub(hn::BitCast(kInts, hn::Add(whole, rounder)), hn::BitCast(kInts, rounder));
}

/// Each lane at its offset from `first`. The offsets must be small enough for a float to hold well.
HWY_INLINE Positions along_line(double first, Floats offsets) {
  const double base = std::floor(first);
  const Floats relative = hn::Add(offsets, splat(static_cast<float>(first - base))), whole = hn::Floor(relative);
  return {hn::Add(small_ints(whole), hn::Set(kInts, static_cast<int>(base))), hn::Sub(relative, whole)};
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

/// Weighs the taps of a vector of points along each row, and then across the rows.
template <Interpolation kKind, class T>
struct TapRows {
  static constexpr int kCount = kTaps<kKind>;
  /// See Sampling.
  static constexpr bool kSparesCounts =
      is_second_pass(kKind) || (kKind == Interpolation::kCubic && std::is_unsigned_v<T>);

  HWY_INLINE TapRows(Floats x, Floats y) : x_fraction(x), y_fraction(y) {
    tap_weights<kKind>(x, along_x);
    tap_weights<kKind>(y, along_y);
  }

  static HWY_INLINE Floats between(Floats from, Floats to, Floats t) { return hn::MulAdd(t, hn::Sub(to, from), from); }

  HWY_INLINE void set(int row, const Floats* taps) {
    sums[row] = weighted_sum<kCount>(taps, along_x);
    if constexpr (kSparesCounts) {
      highest[row] = hn::Max(hn::Max(taps[0], taps[1]), hn::Max(taps[2], taps[3]));
      linear[row] = between(taps[1], taps[2], x_fraction);
    }
    if constexpr (kKind == kSparseAlone) lowest[row] = hn::Min(hn::Min(taps[0], taps[1]), hn::Min(taps[2], taps[3]));
  }

  /// Lanes that do not stay take the next row's values.
  HWY_INLINE void move_up(int row, hn::Mask<FloatTag> stays) {
    sums[row] = hn::IfThenElse(stays, sums[row], sums[row + 1]);
    if constexpr (kSparesCounts) {
      highest[row] = hn::IfThenElse(stays, highest[row], highest[row + 1]);
      linear[row] = hn::IfThenElse(stays, linear[row], linear[row + 1]);
    }
    if constexpr (kKind == kSparseAlone) lowest[row] = hn::IfThenElse(stays, lowest[row], lowest[row + 1]);
  }

  HWY_INLINE Floats result() const {
    const Floats sum = is_second_pass(kKind) ? splat(NAN) : weighted_sum<kCount>(sums, along_y);
    if constexpr (kSparesCounts) {
      const Floats most = hn::Max(hn::Max(highest[0], highest[1]), hn::Max(highest[2], highest[3]));
      auto is_sparse = hn::Lt(most, splat(kFewCounts));
      if constexpr (kKind == kSparseAlone) {
        const Floats least = hn::Min(hn::Min(lowest[0], lowest[1]), hn::Min(lowest[2], lowest[3]));
        is_sparse = hn::Or(is_sparse, hn::Lt(least, hn::Mul(most, splat(kSparseShare))));
      }
      return hn::IfThenElse(is_sparse, between(linear[1], linear[2], y_fraction), sum);
    }
    return sum;
  }

  Floats x_fraction, y_fraction, along_x[kCount], along_y[kCount];
  Floats sums[kCount + 1], highest[kCount + 1], lowest[kCount + 1], linear[kCount + 1];
};

/// Any points, lane by lane, with taps clamped to the frame.
template <Interpolation kKind, class T>
HWY_NOINLINE Floats sample_clamped(const T* frame, int height, int width, Ints xs, Ints ys, Floats x_fraction,
                                   Floats y_fraction) {
  constexpr int kCount = kTaps<kKind>;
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
  TapRows<kKind, T> rows(x_fraction, y_fraction);
  Floats values[kCount];
  for (int j = 0; j < kCount; ++j) {
    for (int i = 0; i < kCount; ++i) values[i] = load(taps[j][i]);
    rows.set(j, values);
  }
  return rows.result();
}

/// Fills each block of a vector with the 16 bytes at `row` + offsets[4 · block].
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const T* row, const int32_t* offsets) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::BitCast(tag, hn::LoadU(hn::Repartition<T, Tag>(), row + *offsets));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, row, offsets + hn::MaxLanes(half)), load_blocks(half, row, offsets));
  }
}

/// taps[i] = row[offset + i], for each lane's offset. One load a lane and a transpose beat a gather for each tap.
template <int kCount, class T>
HWY_INLINE void load_taps(const T* row, const int32_t* offsets, Floats* taps) {
  const Ints a = load_blocks(kInts, row, offsets), b = load_blocks(kInts, row, offsets + 1);
  const Ints c = load_blocks(kInts, row, offsets + 2), d = load_blocks(kInts, row, offsets + 3);
  const Ints ac_low = hn::InterleaveLower(kInts, a, c), ac_high = hn::InterleaveUpper(kInts, a, c);
  const Ints bd_low = hn::InterleaveLower(kInts, b, d), bd_high = hn::InterleaveUpper(kInts, b, d);
  const Ints words[] = {hn::InterleaveLower(kInts, ac_low, bd_low), hn::InterleaveUpper(kInts, ac_low, bd_low),
                        hn::InterleaveLower(kInts, ac_high, bd_high), hn::InterleaveUpper(kInts, ac_high, bd_high)};
  constexpr int kBits = 8 * sizeof(T);
  HWY_UNROLL(4)
  for (int i = 0; i < kCount; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      taps[i] = hn::BitCast(kFloats, words[i]);
    } else {
      const Ints top = hn::ShiftLeftSame(words[i * kBits / 32], 32 - kBits - i * kBits % 32);
      const hn::Rebind<std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>, IntTag> extended;
      taps[i] = hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::ShiftRight<32 - kBits>(hn::BitCast(extended, top))));
    }
  }
}

/// The points whose first taps lie `offsets` past `origin`. No tap is outside the frame, nor in its last 16 bytes.
template <Interpolation kKind, class T>
HWY_INLINE Floats sample_inside(const T* origin, int64_t width, Ints offsets, Floats x_fraction, Floats y_fraction) {
  constexpr int kCount = kTaps<kKind>;
  TapRows<kKind, T> rows(x_fraction, y_fraction);
  Floats values[kCount];
  HWY_ALIGN int32_t stored[kLanes];
  hn::Store(offsets, kInts, stored);
  HWY_UNROLL(4)
  for (int j = 0; j < kCount; ++j) {
    // Keeps the compiler from holding the offsets in vector registers, which is slower than loading them.
    asm("" : "+m"(stored));
    load_taps<kCount>(origin + j * width, stored, values);
    rows.set(j, values);
  }
  return rows.result();
}

/// The frame at a vector of points, with taps clamped to it.
template <Interpolation kKind, class T>
HWY_INLINE Floats sample(const T* frame, int height, int width, const Positions& x, const Positions& y) {
  constexpr int kCount = kTaps<kKind>;
  const Ints back = hn::Set(kInts, kCount / 4), xs = hn::Sub(x.whole, back), ys = hn::Sub(y.whole, back);
  const Ints room =
      hn::Or(hn::Sub(hn::Set(kInts, width - kCount), xs), hn::Sub(hn::Set(kInts, height - kCount - 1), ys));
  if (width < 16 || int64_t{height} * width > INT32_MAX ||
      !hn::AllFalse(kInts, hn::Lt(hn::Or(room, hn::Or(xs, ys)), hn::Zero(kInts)))) {
    return sample_clamped<kKind>(frame, height, width, xs, ys, x.fraction, y.fraction);
  }
  return sample_inside<kKind>(frame, width, hn::Add(hn::Mul(ys, hn::Set(kInts, width)), xs), x.fraction, y.fraction);
}

/// As sample_inside, where the first tap of lane i is (i + ⌊x⌋, ⌊y⌋) from `origin`, with x and y in [0, 2). That is so
/// under a small rotation or stretch. Plain loads and selections then do.
template <Interpolation kKind, class T>
HWY_INLINE Floats sample_in_step(const T* origin, int64_t width, Floats x, Floats y) {
  constexpr int kCount = kTaps<kKind>;
  const Floats one = splat(1);
  const auto in_first_column = hn::Lt(x, one), in_first_row = hn::Lt(y, one);
  TapRows<kKind, T> rows(hn::IfThenElse(in_first_column, x, hn::Sub(x, one)),
                         hn::IfThenElse(in_first_row, y, hn::Sub(y, one)));
  Floats values[kCount + 1];
  const T* row = origin;
  // A slanted line changes rows too often for the processor to foresee what later lines will need.
  __builtin_prefetch(row + (kCount + 2) * width);
  HWY_UNROLL(5)
  for (int j = 0; j <= kCount; ++j, row += width) {
    HWY_UNROLL(5)
    for (int i = 0; i <= kCount; ++i) values[i] = load(row + i);
    HWY_UNROLL(4)
    for (int i = 0; i < kCount; ++i) values[i] = hn::IfThenElse(in_first_column, values[i], values[i + 1]);
    rows.set(j, values);
  }
  HWY_UNROLL(4)
  for (int j = 0; j < kCount; ++j) rows.move_up(j, in_first_row);
  return rows.result();
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
