#include <algorithm>
#include <array>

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

template <Formula kFormula>
HWY_INLINE Floats formula_of(const Combination& how, Floats a, Floats b, Floats c) {
  const Floats p = splat(static_cast<float>(how.p)), q = splat(static_cast<float>(how.q));
  switch (kFormula) {
    case Formula::kLinear:
      // A share of 0 must hide NaN too.
      return how.q == 0 ? hn::Mul(p, a) : how.p == 0 ? hn::Mul(q, b) : hn::MulAdd(p, a, hn::Mul(q, b));
    case Formula::kMinimum:
      return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
    case Formula::kMaximum:
      return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
    case Formula::kThreshold:
      return hn::IfThenElseZero(hn::Gt(a, b), c);
    case Formula::kFlatField:
      return hn::IfThenElseZero(hn::Gt(b, c), hn::Div(hn::Sub(a, c), hn::Sub(b, c)));
    default:
      return hn::IfThenElse(hn::And(hn::Le(hn::Sub(a, b), p), hn::Le(hn::Sub(b, a), q)), a, b);
  }
}

/// In place, on buffers with room for whole vectors.
template <Formula kFormula>
void combine_by(const Combination how, float* a, const float* b, const float* c, int64_t count) {
  const auto is_alpha = hn::RebindMask(
      kFloats, hn::Eq(hn::And(lane_numbers(kInts), hn::Set(kInts, 3)), hn::Set(kInts, how.keeps_alpha ? 3 : -1)));
  for (int64_t i = 0; i < count; i += kLanes)
    store(hn::IfThenElse(is_alpha, load(a + i), formula_of<kFormula>(how, load(a + i), load(b + i), load(c + i))),
          a + i);
}

void combine_loop(const Combination& how, float* a, const float* b, const float* c, int64_t count) {
  const std::array loops{combine_by<Formula::kLinear>,    combine_by<Formula::kMinimum>,
                         combine_by<Formula::kMaximum>,   combine_by<Formula::kThreshold>,
                         combine_by<Formula::kFlatField>, combine_by<Formula::kOutlier>};
  loops[static_cast<size_t>(how.formula)](how, a, b, c, count);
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
    constexpr int64_t kBlock = 1024;
    HWY_ALIGN_MAX float values[kBlock] = {}, buffers[2][kBlock] = {};
    // An operand's values for a block: in place if they lie there in one run, and else in its buffer.
    const auto repeat = [&, start = first](const Array& operand, float* buffer, int64_t count) -> const float* {
      const int64_t period = operand ? operand.count() : 0;
      if (period == 1 && first == start) std::fill_n(buffer, kBlock, *operand.data<float>());
      if (period <= 1) return buffer;
      if (first % period + kBlock <= period) return operand.data<float>() + first % period;
      for (int64_t done = 0, run = 0; done < count; done += run) {
        run = std::min(count - done, period - (first + done) % period);
        std::copy_n(operand.data<float>() + (first + done) % period, run, buffer + done);
      }
      return buffer;
    };
    for (; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      load_row(a.data() + first * size_of(a.dtype()), a.dtype(), values, count);
      HWY_DYNAMIC_DISPATCH(combine_loop)
      (how, values, repeat(b, buffers[0], count), repeat(c, buffers[1], count), count);
      store_row(values, out.data() + first * size_of(out.dtype()), out.dtype(), count);
    }
  });
}

}  // namespace voxelmill
#endif
