// The bilateral filter's loops over pairs of pixels. Included as device/cpu/vector-inl.hpp is, and after it.
#if defined(VOXELMILL_BILATERAL_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_BILATERAL_CELLS_INL
#undef VOXELMILL_BILATERAL_CELLS_INL
#else
#define VOXELMILL_BILATERAL_CELLS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <vector>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/bilateral/falloff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// A vector of scaled pixels with their sums. Each lane works on a stretch of the row of its own, so that a step along
/// x is a step of whole cells, and no access is unaligned.
struct Cell {
  float value[kLanes];
  float sum[kLanes];
  float weight[kLanes];
};

/// Two neighbouring cells, in registers. They share most partners, whose sums are then read and written once for both.
struct Centres {
  HWY_INLINE void read(int k, const Cell& cell) {
    value[k] = load(cell.value), sum[k] = load(cell.sum), weight[k] = load(cell.weight);
  }
  HWY_INLINE void write(int k, Cell& cell) const { store(sum[k], cell.sum), store(weight[k], cell.weight); }

  Floats value[2], sum[2], weight[2];
};

/// Weighs kCentres centres from kFirst on against kPartners cells, and adds to the sums of both sides. `exponents` is
/// that of the first partner as centre 0 sees it, in a row of the window.
template <int kFirst, int kCentres, int kPartners>
HWY_INLINE void weigh_pairs(Centres& centres, Cell* partners, const float* exponents) {
  Floats differences[kPartners * kCentres], weights[kPartners * kCentres];
  HWY_UNROLL(4)
  for (int pair = 0; pair < kPartners * kCentres; ++pair) {
    const int p = pair / kCentres, c = kFirst + pair % kCentres;
    differences[pair] = hn::Sub(load(partners[p].value), centres.value[c]);
    weights[pair] = hn::NegMulAdd(differences[pair], differences[pair], splat(exponents[p - c]));
  }
  fall_off(weights);
  HWY_UNROLL(2)
  for (int p = 0; p < kPartners; ++p) {
    Floats sum = load(partners[p].sum), total = load(partners[p].weight);
    HWY_UNROLL(2)
    for (int k = 0; k < kCentres; ++k) {
      const Floats weight = weights[p * kCentres + k], difference = differences[p * kCentres + k];
      centres.sum[kFirst + k] = hn::MulAdd(weight, difference, centres.sum[kFirst + k]);
      centres.weight[kFirst + k] = hn::Add(centres.weight[kFirst + k], weight);
      sum = hn::NegMulAdd(weight, difference, sum);
      total = hn::Add(total, weight);
    }
    store(sum, partners[p].sum);
    store(total, partners[p].weight);
  }
}

/// Both centres against cells [first, end) of a row, counted from centre 0's column; then, if `further`, centre 1 alone
/// against the next.
HWY_INLINE void weigh_run(Centres& centres, Cell* row, const float* exponents, int64_t first, int64_t end,
                          bool further) {
  Cell* partner = row + first;
  const float* exponent = exponents + first;
  for (; partner + 1 < row + end; partner += 2, exponent += 2) weigh_pairs<0, 2, 2>(centres, partner, exponent);
  if (partner < row + end) weigh_pairs<0, 2, 1>(centres, partner, exponent);
  if (further) weigh_pairs<1, 1, 1>(centres, row + end, exponents + end);
}

/// A row of pixels, with the rows below it that its windows reach.
struct RowOfWindows {
  HWY_INLINE void prefetch(int64_t x) const {
    __builtin_prefetch(next_in + x * sizeof(Floats), 0, 2);
    __builtin_prefetch(next_out + x * sizeof(Floats), 0, 2);
  }

  int64_t radius, stretch;
  std::vector<Cell*> rows;       ///< Cell 0 of each.
  std::vector<float> exponents;  ///< The spatial ones of the window's lower half, row by row.
  int64_t first_row = 0;         ///< Those before it lie above the block, and need no sums.
  const std::byte *next_in = nullptr, *next_out = nullptr;  ///< Drawn into the cache meanwhile.
};

/// Weighs cells [first, end) against the partners that come after them in their windows. Every sum grows in the order
/// of the window, wherever its pixel lies. Cells outside the stretch meet only partners inside it.
template <bool kOutside>
HWY_NOINLINE void weigh_cells(const RowOfWindows& windows, int64_t first, int64_t end) {
  const int64_t radius = windows.radius, side = 2 * radius + 1, first_row = windows.first_row;
  Cell* const* rows = windows.rows.data();
  const float* middle = windows.exponents.data() + radius;
  for (int64_t x = first; x < end; x += 2) {
    if (!kOutside) windows.prefetch(x), windows.prefetch(x + 1);
    const int64_t from = kOutside ? std::max(-radius, -x) : -radius;
    const int64_t to = kOutside ? std::min(radius + 1, windows.stretch - x) : radius + 1;
    const bool further = !kOutside || (from <= to && x + to < windows.stretch);
    Cell* own = rows[0] + x;
    Centres centres;
    centres.read(0, own[0]);
    if (first_row == 0 && !kOutside) weigh_pairs<0, 1, 1>(centres, own + 1, middle + 1);
    centres.read(1, own[1]);
    if (first_row == 0) weigh_run(centres, own, middle, std::max<int64_t>(from, 2), to, further);
    for (int64_t dy = std::max<int64_t>(first_row, 1); dy <= radius; ++dy) {
      Cell* row = rows[dy] + x;
      const float* exponents = middle + dy * side;
      if (from == -radius) weigh_pairs<0, 1, 1>(centres, row - radius, exponents - radius);
      weigh_run(centres, row, exponents, std::max(from, 1 - radius), to, further);
    }
    centres.write(0, own[0]);
    centres.write(1, own[1]);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
