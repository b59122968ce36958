#include "voxelmill/transform/warp_simd.hpp"

#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/transform/spline.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/transform/warp_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/transform/sample-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Any matrix, lane by lane in double precision. Points that are far out, or behind the horizon, land just outside.
HWY_NOINLINE void project_lanes(const Matrix& m, int64_t first, int64_t row, double bias, Positions& x, Positions& y) {
  HWY_ALIGN int32_t wholes[2][kLanes];
  HWY_ALIGN float fractions[2][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto px = static_cast<double>(first + lane), py = static_cast<double>(row);
    const double w = m[6] * px + m[7] * py + m[8];
    for (int axis = 0; axis < 2; ++axis) {
      double position = (m[3 * axis] * px + m[3 * axis + 1] * py + m[3 * axis + 2]) / w + bias;
      position = w > 0 && position > -8 ? std::min(position, 0x1p30 + 8) : -8;
      wholes[axis][lane] = static_cast<int32_t>(std::floor(position));
      fractions[axis][lane] = static_cast<float>(position - std::floor(position));
    }
  }
  x = {hn::Load(kInts, wholes[0]), load(fractions[0])};
  y = {hn::Load(kInts, wholes[1]), load(fractions[1])};
}

/// Whether the nearest pixel exists.
template <Interpolation kKind>
HWY_INLINE auto within(const Positions& p, int64_t length) {
  Ints nearest = p.whole;
  if constexpr (kKind != Interpolation::kNearest) {
    nearest = hn::Sub(nearest, hn::VecFromMask(kInts, hn::RebindMask(kInts, hn::Ge(p.fraction, splat(0.5F)))));
  }
  return hn::And(hn::Gt(nearest, hn::Set(kInts, -1)), hn::Lt(nearest, hn::Set(kInts, static_cast<int>(length))));
}

/// Where the pixels from column `first` of a row fall.
HWY_INLINE void locate(const Matrix& m, int64_t first, int64_t row, double bias, Positions& x, Positions& y) {
  const auto column = static_cast<double>(first), line = static_cast<double>(row);
  const double w = m[6] * column + (m[7] * line + m[8]), nearness = 1 / w;
  const double x0 = (m[0] * column + (m[1] * line + m[2])) * nearness;
  const double y0 = (m[3] * column + (m[4] * line + m[5])) * nearness;
  // Lane i lies step · i / (1 + i · bend) from the first, exactly. A float holds that well while it is small.
  const double bend = m[6] * nearness, step_x = m[0] * nearness - x0 * bend, step_y = m[3] * nearness - y0 * bend;
  if (w > 0 && std::abs(bend) < 0.01 && std::abs(step_x) < 4 && std::abs(step_y) < 4 &&
      std::abs(x0) + std::abs(y0) < 1e9) {
    const Floats numbers = lane_numbers(kFloats);
    const Floats lanes = hn::Div(numbers, hn::MulAdd(numbers, splat(static_cast<float>(bend)), splat(1)));
    x = along_line(x0 + bias, hn::Mul(lanes, splat(static_cast<float>(step_x))));
    y = along_line(y0 + bias, hn::Mul(lanes, splat(static_cast<float>(step_y))));
    return;
  }
  Positions far_x, far_y;
  project_lanes(m, first, row, bias, far_x, far_y);
  x = far_x;
  y = far_y;
}

template <Interpolation kKind>
constexpr double kBias = kKind == Interpolation::kNearest ? 0.5 : 0;
template <Interpolation kKind>
constexpr int kMargin = kKind == Interpolation::kSpline ? kSplineMargin : 0;

/// Any matrix. `out` has room for whole vectors.
template <Interpolation kKind, class T>
HWY_NOINLINE void warp_anywhere(const FrameWarp& job, const T* pixels, int64_t row, int64_t first, int64_t count,
                                float* out) {
  const Matrix m = job.matrix;
  const auto height = static_cast<int>(job.in.shape(1)), width = static_cast<int>(job.in.shape(2));
  const int64_t frame_width = job.width, frame_height = job.height;
  const Floats fill = splat(static_cast<float>(job.sampling.fill));
  const bool needs_fill = !job.sampling.clamp;
  for (int64_t i = 0; i < count; i += kLanes) {
    Positions x, y;
    locate(m, first + i, row, kBias<kKind>, x, y);
    auto inside = hn::Eq(x.whole, x.whole);
    if (needs_fill) {
      inside = hn::And(within<kKind>(x, frame_width), within<kKind>(y, frame_height));
      if (hn::AllFalse(kInts, inside)) {
        store(fill, out + i);
        continue;
      }
    }
    x.whole = hn::Add(x.whole, hn::Set(kInts, kMargin<kKind>));
    y.whole = hn::Add(y.whole, hn::Set(kInts, kMargin<kKind>));
    store(hn::IfThenElse(hn::RebindMask(kFloats, inside), sample<kKind>(pixels, height, width, x, y), fill), out + i);
  }
}

/// One coordinate of a row's vectors under an affine matrix. It is 32.32 fixed point, which the integer units step.
struct Walk {
  /// Lanes lie `drift` apart, and vectors `step` a lane.
  HWY_INLINE Walk(double start, double step, double drift) {
    const double extent = (kLanes - 1) * drift, back = std::min(extent, 0.0);
    lowest = fixed(start + back);
    stride = fixed(kLanes * step);
    reach = static_cast<int64_t>(std::abs(extent) + 1.0005);
    lanes = hn::MulAdd(lane_numbers(kFloats), splat(static_cast<float>(drift)), splat(static_cast<float>(-back)));
    lanes = hn::Max(lanes, splat(0));
  }
  static int64_t fixed(double value) { return static_cast<int64_t>(std::floor(value * 0x1p32 + 0.5)); }
  int64_t whole(int64_t vector) const { return (lowest + vector * stride) >> 32; }
  /// The lanes, measured from `whole`: below reach + 1.
  HWY_INLINE Floats rest(int64_t vector) const {
    const Ints fraction = hn::Set(kInts, static_cast<int>((lowest + vector * stride) >> 8 & 0xffffff));
    return hn::MulAdd(hn::ConvertTo(kFloats, fraction), splat(0x1p-24F), lanes);
  }

  Floats lanes;
  int64_t lowest, stride, reach;
};

/// An affine matrix with steps under 4. The vectors with all their taps in the frame are one run, which needs no
/// checks.
template <Interpolation kKind, class T, bool kInStep>
void warp_line(const FrameWarp& job, const T* pixels, int64_t row, int64_t first, int64_t count, float* out) {
  const Matrix& m = job.matrix;
  const auto column = static_cast<double>(first), line = static_cast<double>(row);
  const Walk x(m[0] * column + m[1] * line + m[2] + kBias<kKind>, m[0], kInStep ? m[0] - 1 : m[0]);
  const Walk y(m[3] * column + m[4] * line + m[5] + kBias<kKind>, m[3], m[3]);
  constexpr int kBefore = kTaps<kKind> / 4, kAfter = kTaps<kKind> / 2 + 1;
  const auto is_inside = [&](int64_t vector) {
    const int64_t left = x.whole(vector), top = y.whole(vector);
    return left >= kBefore && left + x.reach + kAfter + (kInStep ? kLanes : 16 / int{sizeof(T)}) < job.width &&
           top >= kBefore && top + y.reach + kAfter < job.height;
  };
  const auto is_fill = [&](int64_t vector) {
    const int64_t left = x.whole(vector), top = y.whole(vector);
    return !job.sampling.clamp &&
           (left + x.reach + kLanes < -1 || left > job.width || top + y.reach < -1 || top > job.height);
  };
  const auto take_edge = [&](int64_t vector) {
    float* target = out + vector * kLanes;
    is_fill(vector) ? store(splat(static_cast<float>(job.sampling.fill)), target)
                    : warp_anywhere<kKind>(job, pixels, row, first + vector * kLanes, kLanes, target);
  };
  const int64_t pitch = job.in.shape(2);
  int64_t begin = 0, end = ceil_div(count, kLanes);
  while (begin < end && !is_inside(begin)) take_edge(begin++);
  while (begin < end && !is_inside(end - 1)) take_edge(--end);
  for (int64_t i = begin; i < end; ++i) {
    constexpr int kShift = kMargin<kKind> - kBefore;
    const T* origin = pixels + (y.whole(i) + kShift) * pitch + x.whole(i) + kShift;
    const Floats xs = x.rest(i), ys = y.rest(i);
    if constexpr (kInStep) {
      store(sample_in_step<kKind>(origin, pitch, xs, ys), out + i * kLanes);
    } else {
      const Floats left = hn::Floor(xs), top = hn::Floor(ys);
      const Ints offsets = hn::Add(hn::Mul(small_ints(top), hn::Set(kInts, static_cast<int>(pitch))), small_ints(left));
      store(sample_inside<kKind>(origin, pitch, offsets, hn::Sub(xs, left), hn::Sub(ys, top)), out + i * kLanes);
    }
  }
}

/// Replaces NaN in `values`, which has room for whole vectors.
template <class T>
void keep_where_unchanged(const T* earlier, float* values, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::IfThenElse(hn::IsNaN(load(values + i)), load_some(earlier + i, count - i), load(values + i)), values + i);
}

template <Interpolation kKind, class T>
void warp_band(const FrameWarp& job, int64_t frame, int64_t top, int64_t bottom) {
  const Matrix& m = job.matrix;
  const int64_t height = job.out.shape(1), width = job.out.shape(2);
  const double furthest = (std::abs(m[1]) + std::abs(m[4])) * static_cast<double>(height) + std::abs(m[2]) +
                          std::abs(m[5]) + 8 * static_cast<double>(width);
  const bool is_line =
      m.is_affine() && std::max(std::abs(m[0]), std::abs(m[3])) < 4 && furthest < 1e9 && job.width < 1 << 24;
  const bool in_step = std::max(std::abs(m[0] - 1), std::abs(m[3])) * (kLanes - 1) < 0.999;
  const auto warp_span = !is_line  ? warp_anywhere<kKind, T>
                         : in_step ? warp_line<kKind, T, true>
                                   : warp_line<kKind, T, false>;
  const T* pixels = job.in.data<T>() + frame * job.in.shape(1) * job.in.shape(2);
  constexpr int64_t kSpan = 512;
  HWY_ALIGN float values[kSpan];
  // A steep row crosses many rows of the input, which the next one needs again: short strips keep them in the cache.
  const int64_t strip = std::abs(m[3]) > 0.25 ? 128 : width;
  for (int64_t left = 0; left < width; left += strip) {
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t first = left, end = std::min(left + strip, width); first < end; first += kSpan) {
        const int64_t count = std::min(kSpan, end - first);
        const int64_t offset = (frame * height + y) * width + first;
        std::byte* target = job.out.data() + offset * size_of(job.out.dtype());
        const bool direct = !is_second_pass(kKind) && job.out.dtype() == DType::kF32 && count % kLanes == 0;
        warp_span(job, pixels, y, first, count, direct ? reinterpret_cast<float*>(target) : values);
        if constexpr (is_second_pass(kKind)) keep_where_unchanged(reinterpret_cast<const T*>(target), values, count);
        if (!direct) store_averages(values, target, job.out.dtype(), count, job.place + offset);
      }
    }
  }
}

void warp_rows_loop(const FrameWarp& job, int64_t frame, int64_t top, int64_t bottom) {
  with_native_type(job.in.dtype(), [&]<class T>(T) {
    const std::array bands{warp_band<Interpolation::kNearest, T>, warp_band<Interpolation::kLinear, T>,
                           warp_band<Interpolation::kCubic, T>,   warp_band<Interpolation::kSpline, float>,
                           warp_band<kFewCountsAlone, T>,         warp_band<kSparseAlone, T>};
    bands[static_cast<size_t>(job.sampling.interpolation)](job, frame, top, bottom);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(warp_rows_loop);

void warp_rows(const FrameWarp& job, int64_t frame, int64_t top, int64_t bottom) {
  HWY_DYNAMIC_DISPATCH(warp_rows_loop)(job, frame, top, bottom);
}

}  // namespace voxelmill
#endif
