#include "voxelmill/align/pair/pyramid_simd.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/align/pair/pyramid_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void despike_loop(const Array& frame, const float* range, bool rescale, const Array& out, int64_t first, int64_t end) {
  const int64_t height = frame.shape(0), width = frame.shape(1), pitch = width + 2 + kLanes;
  std::vector<float> ring(3 * pitch);
  const auto slot = [&](int64_t y) { return ring.data() + (y + 3) % 3 * pitch + 1; };
  const Floats span = splat(range[1] - range[0]), infinity = splat(INFINITY);
  for (int64_t y = first - 2; y < end; ++y) {
    std::fill_n(slot(y + 1) - 1, pitch, NAN);
    if (y + 1 >= 0 && y + 1 < height)
      load_row(frame.data() + (y + 1) * width * size_of(frame.dtype()), frame.dtype(), slot(y + 1), width);
    const float* rows[] = {slot(y + 2), slot(y + 3), slot(y + 1)};
    for (int64_t x = 0; x < width && y >= first; x += kLanes) {
      Floats highest = hn::Neg(infinity), high = highest, lowest = infinity, low = lowest, count = splat(0);
      HWY_UNROLL(9)
      for (int n = 0; n < 9; ++n) {
        if (n == 4) continue;
        const Floats value = load(rows[n / 3] + x + n % 3 - 1);
        const auto known = hn::Lt(hn::Abs(value), infinity);
        const Floats up = hn::IfThenElse(known, value, hn::Neg(infinity)),
                     down = hn::IfThenElse(known, value, infinity);
        high = hn::Max(high, hn::Min(highest, up));
        highest = hn::Max(highest, up);
        low = hn::Min(low, hn::Max(lowest, down));
        lowest = hn::Min(lowest, down);
        count = hn::Add(count, hn::IfThenElseZero(known, splat(1)));
      }
      Floats value = load(rows[1] + x);
      const Floats margin = hn::MulAdd(hn::Sub(high, low), splat(4), hn::Mul(span, splat(0.25F)));
      const Floats middle = hn::Mul(hn::Add(high, low), splat(0.5F));
      const auto spike = hn::And(hn::Ge(count, splat(3)),
                                 hn::Or(hn::Gt(value, hn::Add(high, margin)), hn::Lt(value, hn::Sub(low, margin))));
      value = hn::IfThenElse(hn::Lt(hn::Abs(value), infinity), hn::IfThenElse(spike, middle, value),
                             hn::IfThenElse(hn::Ge(count, splat(6)), middle, splat(NAN)));
      store_some(rescale ? hn::Div(hn::Sub(value, splat(range[0])), span) : value, out.data<float>() + y * width + x,
                 width - x);
    }
  }
}

/// (1, 3, 3, 1) over pairs of neighbours that start one before each even position.
HWY_INLINE Floats halve_along(const float* line) {
  Floats a, b, c, d;
  hn::LoadInterleaved2(kFloats, line - 1, a, b);
  hn::LoadInterleaved2(kFloats, line + 1, c, d);
  return hn::MulAdd(hn::Add(b, c), splat(3), hn::Add(a, d));
}

void halve_loop(const Array& frame, const Array& out, int64_t first, int64_t end) {
  const int64_t height = frame.shape(0), width = frame.shape(1), pitch = width + 4 * kLanes, half = out.shape(1);
  std::vector<float> lines(2 * pitch);
  float *sums = lines.data() + 1, *weights = sums + pitch;
  for (int64_t y = first; y < end; ++y) {
    for (int64_t x = 0; x < width; x += kLanes) {
      Floats sum = splat(0), total = splat(0);
      HWY_UNROLL(4)
      for (int j = 0; j < 4; ++j) {
        const Floats value =
            load_some(frame.data<float>() + std::clamp<int64_t>(2 * y - 1 + j, 0, height - 1) * width + x, width - x);
        const Floats weight = splat(j % 3 == 0 ? 1 : 3);
        sum = hn::MulAdd(hn::IfThenElseZero(hn::Eq(value, value), value), weight, sum);
        total = hn::Add(total, hn::IfThenElseZero(hn::Eq(value, value), weight));
      }
      store(sum, sums + x);
      store(total, weights + x);
    }
    for (float* line : {sums, weights}) {
      line[-1] = line[0];
      line[width] = line[width - 1];
    }
    for (int64_t x = 0; x < half; x += kLanes) {
      const Floats total = halve_along(weights + 2 * x);
      store_some(hn::IfThenElse(hn::Ge(total, splat(40)), hn::Div(halve_along(sums + 2 * x), total), splat(NAN)),
                 out.data<float>() + y * half + x, half - x);
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(despike_loop);
HWY_EXPORT(halve_loop);

void despike_rows(const Array& frame, const float* range, bool rescale, const Array& out, int64_t first, int64_t end) {
  HWY_DYNAMIC_DISPATCH(despike_loop)(frame, range, rescale, out, first, end);
}

void halve_rows(const Array& frame, const Array& out, int64_t first, int64_t end) {
  HWY_DYNAMIC_DISPATCH(halve_loop)(frame, out, first, end);
}

}  // namespace voxelmill
#endif
