#include <algorithm>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/pixel/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/pixel/arithmetic_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

HWY_INLINE Floats formula_of(const Combination& how, Floats a, Floats b, Floats c) {
  const Floats p = splat(how.p), q = splat(how.q);
  switch (how.formula) {
    case Formula::kLinear:
      // A share of 0 must hide NaN too.
      return how.q == 0 ? hn::Mul(p, a) : how.p == 0 ? hn::Mul(q, b) : hn::MulAdd(p, a, hn::Mul(q, b));
    case Formula::kMinimum:
      return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
    case Formula::kMaximum:
      return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
    case Formula::kThreshold:
      return hn::IfThenElseZero(hn::Gt(a, p), q);
    case Formula::kFlatField:
      return hn::IfThenElseZero(hn::Gt(b, c), hn::Div(hn::Sub(a, c), hn::Sub(b, c)));
    default:
      return hn::IfThenElse(hn::And(hn::Le(hn::Sub(a, b), p), hn::Le(hn::Sub(b, a), q)), a, b);
  }
}

/// In place, on buffers with room for whole vectors.
void combine_loop(const Combination& how, float* a, const float* b, const float* c, int64_t count) {
  const auto is_alpha = hn::RebindMask(
      kFloats, hn::Eq(hn::And(lane_numbers(kInts), hn::Set(kInts, 3)), hn::Set(kInts, how.keeps_alpha ? 3 : -1)));
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::IfThenElse(is_alpha, load(a + i), formula_of(how, load(a + i), load(b + i), load(c + i))), a + i);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(combine_loop);

void combine(Queue& queue, const Combination& how, const Array& a, const Array& b, const Array& c, const Array& out) {
  if (!queue.on_cpu()) {
    queue.launch(queue.kernel("pixel/arithmetic", "combine", {{"IN", a.dtype()}, {"OUT", out.dtype()}}),
                 Grid::cover({ceil_div(a.count(), 4)}, {256}),
                 {a, b, b.count(), c, c ? c.count() : 0, out, a.count(), static_cast<int>(how.formula), how.p, how.q,
                  how.keeps_alpha});
    return;
  }
  parallel_for(a.count(), 1 << 16, [&](int64_t first, int64_t end) {
    constexpr int64_t kBlock = 2048;
    std::vector<float> buffers(3 * kBlock);
    const auto repeat = [&](const Array& operand, int64_t from, int64_t count, float* into) {
      const int64_t period = operand.count();
      if (period == 1) return void(std::fill_n(into, count, *operand.data<float>()));
      for (int64_t done = 0, run = 0; done < count; done += run) {
        run = std::min(count - done, period - (from + done) % period);
        std::copy_n(operand.data<float>() + (from + done) % period, run, into + done);
      }
    };
    for (; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      load_row(a.data() + first * size_of(a.dtype()), a.dtype(), buffers.data(), count);
      repeat(b, first, count, &buffers[kBlock]);
      if (c) repeat(c, first, count, &buffers[2 * kBlock]);
      HWY_DYNAMIC_DISPATCH(combine_loop)(how, buffers.data(), &buffers[kBlock], &buffers[2 * kBlock], count);
      store_row(buffers.data(), out.data() + first * size_of(out.dtype()), out.dtype(), count);
    }
  });
}

}  // namespace voxelmill
#endif
