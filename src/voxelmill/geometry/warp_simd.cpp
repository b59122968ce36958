#include "voxelmill/geometry/warp_simd.hpp"

#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/geometry/spline.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/geometry/warp_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/geometry/sample-inl.hpp"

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

template <Interpolation kKind, class T>
void warp_span(const WarpJob& job, int64_t frame, int64_t row, int64_t first, int64_t count, float* out) {
  const Matrix& m = job.matrix;
  const auto height = static_cast<int>(job.in.shape(1)), width = static_cast<int>(job.in.shape(2));
  const T* pixels = job.in.data<T>() + frame * height * width;
  const double bias = kKind == Interpolation::kNearest ? 0.5 : 0;
  const double x0 = m[1] * static_cast<double>(row) + m[2] + bias, y0 = m[4] * static_cast<double>(row) + m[5] + bias;
  const double step_x = m[0], step_y = m[3];
  const bool is_line = m.is_affine() && std::max(std::abs(step_x), std::abs(step_y)) < 4 &&
                       std::max(std::abs(x0), std::abs(y0)) + 4 * static_cast<double>(first + count) < 1e9;
  const Floats lanes = lane_numbers(kFloats), fill = splat(static_cast<float>(job.sampling.fill));
  const Floats offsets_x = hn::Mul(lanes, splat(static_cast<float>(step_x)));
  const Floats offsets_y = hn::Mul(lanes, splat(static_cast<float>(step_y)));
  const int64_t frame_width = job.width, frame_height = job.height;
  const auto lands_inside = [&](int64_t column) {
    const double x = x0 + step_x * static_cast<double>(column), y = y0 + step_y * static_cast<double>(column);
    return x >= 1 && y >= 1 && x + 1 <= static_cast<double>(frame_width) && y + 1 <= static_cast<double>(frame_height);
  };
  const bool needs_fill = !job.sampling.clamp && !(is_line && lands_inside(first) && lands_inside(first + count - 1));
  for (int64_t i = 0; i < count; i += kLanes) {
    Positions x, y;
    if (is_line) {
      x = along_line(x0 + step_x * static_cast<double>(first + i), offsets_x);
      y = along_line(y0 + step_y * static_cast<double>(first + i), offsets_y);
    } else {
      Positions far_x, far_y;
      project_lanes(m, first + i, row, bias, far_x, far_y);
      x = far_x;
      y = far_y;
    }
    auto inside = hn::Eq(x.whole, x.whole);
    if (needs_fill) {
      inside = hn::And(within<kKind>(x, frame_width), within<kKind>(y, frame_height));
      if (hn::AllFalse(kInts, inside)) {
        store(fill, out + i);
        continue;
      }
    }
    if constexpr (kKind == Interpolation::kSpline) {
      x.whole = hn::Add(x.whole, hn::Set(kInts, kSplineMargin));
      y.whole = hn::Add(y.whole, hn::Set(kInts, kSplineMargin));
    }
    const Floats values = sample<kKind>(pixels, height, width, x, y);
    store(needs_fill ? hn::IfThenElse(hn::RebindMask(kFloats, inside), values, fill) : values, out + i);
  }
}

void warp_row_loop(const WarpJob& job, int64_t frame, int64_t y) {
  const auto span = with_native_type(job.in.dtype(), [&]<class T>(T) {
    const std::array spans{warp_span<Interpolation::kNearest, T>, warp_span<Interpolation::kLinear, T>,
                           warp_span<Interpolation::kCubic, T>, warp_span<Interpolation::kSpline, float>};
    return spans[static_cast<size_t>(job.sampling.interpolation)];
  });
  constexpr int64_t kSpan = 512;
  HWY_ALIGN float values[kSpan];
  const int64_t width = job.out.shape(2), start = (frame * job.out.shape(1) + y) * width;
  for (int64_t first = 0; first < width; first += kSpan) {
    const int64_t count = std::min(kSpan, width - first);
    std::byte* target = job.out.data() + (start + first) * size_of(job.out.dtype());
    const bool direct = job.out.dtype() == DType::kF32 && count % kLanes == 0;
    span(job, frame, y, first, count, direct ? reinterpret_cast<float*>(target) : values);
    if (!direct) store_row(values, target, job.out.dtype(), count);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(warp_row_loop);

void warp_row(const WarpJob& job, int64_t frame, int64_t y) { HWY_DYNAMIC_DISPATCH(warp_row_loop)(job, frame, y); }

}  // namespace voxelmill
#endif
