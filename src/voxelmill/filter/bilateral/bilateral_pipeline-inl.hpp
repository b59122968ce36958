// weigh_stretch gives the bits of weigh_cells sooner. A weight is a long chain of dependent operations, so each turn of
// its loop takes several weights one stage further. Included as device/cpu/vector-inl.hpp is, and after it.
#if defined(VOXELMILL_BILATERAL_PIPELINE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_BILATERAL_PIPELINE_INL
#undef VOXELMILL_BILATERAL_PIPELINE_INL
#else
#define VOXELMILL_BILATERAL_PIPELINE_INL
#endif

#include <hwy/highway.h>

#include <vector>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/bilateral/cells-inl.hpp"
#include "voxelmill/filter/bilateral/falloff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

/// A partner for each of cells 0 and 1. It is the same one, except where cell 0 begins a row and cell 1 ends the last.
struct PartnerStep {
  Cell* partners[2];
  float exponents[2];
};

/// Everything but the first partner of cell 0 and the last of cell 1: one step short of a multiple of four.
inline std::vector<PartnerStep> partner_steps(const RowOfWindows& windows) {
  const int64_t radius = windows.radius;
  std::vector<PartnerStep> steps;
  steps.reserve(2 * radius * (radius + 1));
  for (int64_t dy = 0; dy <= radius; ++dy) {
    Cell* row = windows.rows[dy];
    const float* exponents = windows.exponents.data() + radius + dy * (2 * radius + 1);
    if (dy > 0)
      steps.push_back(
          {{row - radius, windows.rows[dy - 1] + radius + 1}, {exponents[-radius], exponents[-radius - 1]}});
    for (int64_t dx = dy == 0 ? 2 : 1 - radius; dx <= radius; ++dx)
      steps.push_back({{row + dx, row + dx}, {exponents[dx], exponents[dx - 1]}});
  }
  return steps;
}

/// Adds to the sums of both sides. A lead is a centre's value less its partner's.
HWY_INLINE void add_step(Centres& centres, const PartnerStep& step, int64_t x, const Floats (&weights)[2],
                         const Floats (&leads)[2]) {
  Cell &first = step.partners[0][x], &second = step.partners[1][x];
  Floats sum = hn::MulAdd(weights[0], leads[0], load(first.sum)), total = hn::Add(load(first.weight), weights[0]);
  if (HWY_UNLIKELY(&first != &second)) {
    store(sum, first.sum), store(total, first.weight);
    sum = load(second.sum), total = load(second.weight);
  }
  store(hn::MulAdd(weights[1], leads[1], sum), second.sum), store(hn::Add(total, weights[1]), second.weight);
  HWY_UNROLL(2)
  for (int k = 0; k < 2; ++k) {
    centres.sum[k] = hn::NegMulAdd(weights[k], leads[k], centres.sum[k]);
    centres.weight[k] = hn::Add(centres.weight[k], weights[k]);
  }
}

/// Two cells at a time, in four stages. Intel's processors overlap enough of the plain loop by themselves.
HWY_NOINLINE void weigh_stretch(const RowOfWindows& windows) {
  const int64_t radius = windows.radius, stretch = windows.stretch;
  if (windows.first_row > 0 || !__builtin_cpu_is("amd")) return weigh_cells<false>(windows, 0, stretch);
  const std::vector<PartnerStep> steps = partner_steps(windows);
  const PartnerStep *first = steps.data(), *last = &steps.back();

  for (int64_t x = 0; x < stretch; x += 2) {
    windows.prefetch(x), windows.prefetch(x + 1);
    Cell* own = windows.rows[0] + x;
    Centres centres;
    centres.read(0, own[0]);
    weigh_pairs<0, 1, 1>(centres, own + 1, &windows.exponents[radius + 1]);
    centres.read(1, own[1]);

    Floats leads[3][2], begun[2], weights[2];
    SplitExponent parts[2];
    const auto begin = [&](const PartnerStep& step) HWY_ATTR {
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) {
        leads[0][k] = hn::Sub(centres.value[k], load(step.partners[k][x].value));
        begun[k] = hn::NegMulAdd(leads[0][k], leads[0][k], splat(step.exponents[k]));
      }
    };
    const auto split = [&]() HWY_ATTR {
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) parts[k] = split_exponent(begun[k]), leads[1][k] = leads[0][k];
    };
    const auto raise = [&]() HWY_ATTR {
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) weights[k] = power_of(parts[k]), leads[2][k] = leads[1][k];
    };
    const auto add_in = [&](const PartnerStep& step) HWY_ATTR { add_step(centres, step, x, weights, leads[2]); };
    begin(first[0]), split(), begin(first[1]), raise(), split(), begin(first[2]);
    for (const PartnerStep* step = first; step < last - 2; step += 4) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) add_in(step[i]), raise(), split(), begin(step[i + 3]);
    }
    add_in(last[-2]), raise(), split(), add_in(last[-1]), raise(), add_in(*last);

    weigh_pairs<1, 1, 1>(centres, last->partners[1] + x + 1, &windows.exponents.back() + 1);
    centres.write(0, own[0]);
    centres.write(1, own[1]);
  }
}

#else

/// One cell and two partners at a time, in three stages, which is what 16 registers hold.
HWY_NOINLINE void weigh_stretch(const RowOfWindows& windows) {
  const int64_t radius = windows.radius, stretch = windows.stretch, count = 2 * radius * (radius + 1);
  if (windows.first_row > 0) return weigh_cells<false>(windows, 0, stretch);
  std::vector<Cell*> of_cell_0(count);
  for (int64_t dy = 0, i = 0; dy <= radius; ++dy) {
    for (int64_t dx = dy == 0 ? 1 : -radius; dx <= radius; ++dx) of_cell_0[i++] = windows.rows[dy] + dx;
  }
  Cell* const* partners = of_cell_0.data();
  const float* exponents = windows.exponents.data() + radius + 1;

  for (int64_t x = 0; x < stretch; ++x) {
    windows.prefetch(x);
    Cell& centre = windows.rows[0][x];
    const Floats value = load(centre.value);
    Floats sum = load(centre.sum), total = load(centre.weight), begun[2];
    SplitExponent parts[2];
    const auto begin = [&](int64_t first) HWY_ATTR {
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) {
        const Floats lead = hn::Sub(value, load(partners[first + k][x].value));
        begun[k] = hn::NegMulAdd(lead, lead, splat(exponents[first + k]));
      }
    };
    const auto split = [&]() HWY_ATTR { parts[0] = split_exponent(begun[0]), parts[1] = split_exponent(begun[1]); };
    const auto add_in = [&](int64_t first) HWY_ATTR {
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) {
        Cell& partner = partners[first + k][x];
        const Floats weight = power_of(parts[k]), lead = hn::Sub(value, load(partner.value));
        sum = hn::NegMulAdd(weight, lead, sum), total = hn::Add(total, weight);
        store(hn::MulAdd(weight, lead, load(partner.sum)), partner.sum);
        store(hn::Add(load(partner.weight), weight), partner.weight);
      }
    };
    begin(0), split(), begin(2);
    for (int64_t i = 0; i < count - 4; i += 2) add_in(i), split(), begin(i + 4);
    add_in(count - 4), split(), add_in(count - 2);
    store(sum, centre.sum), store(total, centre.weight);
  }
}

#endif

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
