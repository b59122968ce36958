// The bilateral filter for one sample in 2D, with each pair of pixels weighed once.
#include <algorithm>
#include <vector>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/filter/bilateral_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/bilateral_pairs_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/transpose-inl.hpp"
#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/falloff-inl.hpp"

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
    for (int64_t k = x; !kOutside && k < x + 2; ++k) {
      __builtin_prefetch(windows.next_in + k * sizeof(Floats), 0, 2);
      __builtin_prefetch(windows.next_out + k * sizeof(Floats), 0, 2);
    }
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

/// Bounded so that differences cannot overflow. Infinity becomes NaN, as it would on meeting its weight of 0.
HWY_INLINE Floats scaled(Floats values, Floats scale) {
  return hn::MulAdd(values, splat(0), hn::Clamp(hn::Mul(values, scale), splat(-1e38F), splat(1e38F)));
}

/// Lane k of the cells starts at line[k · stretch]. `count` is a multiple of four.
void start_cells(const float* line, int64_t stretch, Floats scale, Cell* cells, int64_t count) {
  for (int64_t i = 0; i < count; i += 4) {
    Floats values[4];
    load_columns(line + i, stretch, values);
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) {
      store(scaled(values[k], scale), cells[i + k].value);
      store(splat(0), cells[i + k].sum);
      store(splat(kFalloffPeak), cells[i + k].weight);
    }
  }
}

/// Gives what each pixel of finished cells changes by, in the order of the line.
void finish_cells(const Cell* cells, int64_t stretch, Floats scale, float* changes) {
  for (int64_t i = 0; i < stretch; i += 4) {
    Floats values[4];
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) values[k] = hn::Div(load(cells[i + k].sum), hn::Mul(load(cells[i + k].weight), scale));
    store_columns(values, changes + i, stretch);
  }
}

template <class T>
void add_changes(const T* in, const float* changes, T* out, int64_t count) {
  for (int64_t x = 0; x < count; x += kLanes)
    store_some(hn::Add(load_some(in + x, count - x), load(changes + x)), out + x, count - x);
}

void bilateral_block_loop(const Array& in, const Array& out, const BilateralWindow& window, const Box& block) {
  [[maybe_unused]] const FlushToZero flush;
  const int radius = window.radius, slots = radius + 1, size = size_of(in.dtype());
  const int64_t height = in.shape(2), width = in.shape(3), left = block.start[2], count = block.size[2];
  // Pixels up to a radius outside a stretch weigh on it.
  const int64_t stretch = round_up(ceil_div(count, kLanes), 4), margin = round_up(radius, 2);
  const int64_t filled = stretch + 2 * margin, cells = filled | 1;
  const Array ring = Array::empty(DType::kU8, {slots * cells * int64_t{sizeof(Cell)}});
  const auto slot = [&](int64_t y) { return ring.data<Cell>() + (y + radius) % slots * cells; };
  const auto offset = [&](int64_t y) {
    return (block.start[0] * height + std::clamp<int64_t>(y, 0, height - 1)) * width * size;
  };
  std::vector<float> line(stretch * (kLanes - 1) + cells), changes(stretch * kLanes);
  RowOfWindows windows{radius, stretch, std::vector<Cell*>(slots)};
  for (int dy = 0; dy <= radius; ++dy) {
    for (int dx = -radius; dx <= radius; ++dx) windows.exponents.push_back(window.space_exponent(dx * dx + dy * dy));
  }
  const Floats scale = splat(window.range_scale);

  int64_t loaded = block.start[1] - radius;
  for (int64_t y = loaded; y < block.end(1); ++y) {
    check_cancelled();
    for (; loaded <= y + radius; ++loaded) {
      load_row_clamped(in.data() + offset(loaded), in.dtype(), width, left - margin, line.data(), std::ssize(line));
      start_cells(line.data(), stretch, scale, slot(loaded), filled);
    }
    for (int dy = 0; dy <= radius; ++dy) windows.rows[dy] = slot(y + dy) + margin;
    windows.first_row = std::max<int64_t>(block.start[1] - y, 0);
    windows.next_in = in.data() + offset(loaded) + left * size;
    windows.next_out = out.data() + offset(y) + left * size;
    weigh_cells<true>(windows, -margin, 0);
    weigh_cells<false>(windows, 0, stretch);
    weigh_cells<true>(windows, stretch, stretch + margin);
    if (y < block.start[1]) continue;

    finish_cells(windows.rows[0], stretch, scale, changes.data());
    const int64_t first = offset(y) / size + left;
    with_native_type(in.dtype(), [&]<class T>(T) {
      add_changes(in.data<T>() + first, changes.data(), out.data<T>() + first, count);
    });
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(bilateral_block_loop);

void bilateral_block(const Array& in, const Array& out, const BilateralWindow& window, const Box& block) {
  HWY_DYNAMIC_DISPATCH(bilateral_block_loop)(in, out, window, block);
}

}  // namespace voxelmill
#endif
