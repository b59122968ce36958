// The bilateral filter for one sample in 2D, with each pair of pixels weighed once.
#include <algorithm>
#include <vector>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/filter/bilateral/bilateral_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/bilateral/pairs_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/transpose-inl.hpp"
#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/bilateral/cells-inl.hpp"
#include "voxelmill/filter/bilateral/falloff-inl.hpp"
#include "voxelmill/stream/rounding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Bounded so that a squared difference cannot overflow. Infinity becomes NaN, as it would on meeting its weight of 0.
HWY_INLINE Floats scaled(Floats values, Floats scale) {
  return hn::MulAdd(values, splat(0), hn::Clamp(hn::Mul(values, scale), splat(-1e18F), splat(1e18F)));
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
void add_changes(const T* in, const float* changes, T* out, int64_t count, int64_t place) {
  for (int64_t x = 0; x < count; x += kLanes)
    store_average(hn::Add(load_some(in + x, count - x), load(changes + x)), out + x, count - x, place + x);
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
      add_changes(in.data<T>() + first, changes.data(), out.data<T>() + first, count, window.place + first);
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
