#include "voxelmill/filter/bilateral_simd.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/samples.hpp"
#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/bilateral_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/falloff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

HWY_INLINE float space_exponent(const BilateralWindow& window, int squared_distance) {
  return -window.space_scale * window.space_scale * static_cast<float>(squared_distance);
}

/// A vector of scaled pixels with their sums. Each lane works on a stretch of the row of its own, so that a step along
/// x is a step of whole cells, and no access is unaligned.
struct Cell {
  float value[kLanes];
  float sum[kLanes];
  float weight[kLanes];
};
constexpr int64_t kCellFloats = sizeof(Cell) / sizeof(float);

/// One of a pixel's partners: those that come after it in the window, row by row.
struct Tap {
  int dx, dy;
  float exponent;
  int offset = 0;  ///< In bytes, from the pixel's cell.
};

/// As many as the vector registers hold.
constexpr int kTapsAtOnce = kLanes >= 16 ? 4 : 3;

/// Weighs each of `count` cells against its partners at the first `used` taps or a few more, and adds to both sums.
/// Meanwhile the rows at `next_in` and `next_out` are drawn into the cache.
HWY_NOINLINE void weigh_pairs(Cell* cell, int64_t count, const Tap* taps, int64_t used, const std::byte* next_in,
                              const std::byte* next_out) {
  for (int64_t i = 0; i < count; ++i, ++cell) {
    __builtin_prefetch(next_in + i * sizeof(Floats), 0, 2);
    __builtin_prefetch(next_out + i * sizeof(Floats), 0, 2);
    const Floats centre = load(cell->value);
    Floats sum = load(cell->sum), total = load(cell->weight);
    for (const Tap* tap = taps; tap < taps + used; tap += kTapsAtOnce) {
      Cell* others[kTapsAtOnce];
      Floats differences[kTapsAtOnce], weights[kTapsAtOnce];
      HWY_UNROLL(4)
      for (int k = 0; k < kTapsAtOnce; ++k) {
        others[k] = reinterpret_cast<Cell*>(reinterpret_cast<char*>(cell) + tap[k].offset);
        differences[k] = hn::Sub(load(others[k]->value), centre);
        weights[k] = hn::NegMulAdd(differences[k], differences[k], splat(tap[k].exponent));
      }
      fall_off(weights);
      HWY_UNROLL(4)
      for (int k = 0; k < kTapsAtOnce; ++k) {
        sum = hn::MulAdd(weights[k], differences[k], sum);
        total = hn::Add(total, weights[k]);
        store(hn::NegMulAdd(weights[k], differences[k], load(others[k]->sum)), others[k]->sum);
        store(hn::Add(weights[k], load(others[k]->weight)), others[k]->weight);
      }
    }
    store(sum, cell->sum);
    store(total, cell->weight);
  }
}

/// Half a window in three orders. A cell outside the block needs only the start of one: the taps that reach inside.
struct HalfWindow {
  explicit HalfWindow(const BilateralWindow& window) {
    for (int dy = window.radius; dy >= 0; --dy) {
      for (int dx = dy == 0 ? 1 : -window.radius; dx <= window.radius; ++dx) {
        lowest_first.push_back({dx, dy, space_exponent(window, dx * dx + dy * dy)});
      }
    }
    leftmost_first = lowest_first;
    std::sort(leftmost_first.begin(), leftmost_first.end(), [](const Tap& a, const Tap& b) { return a.dx < b.dx; });
    rightmost_first.assign(leftmost_first.rbegin(), leftmost_first.rend());
    // The last group is filled with taps of a pixel on itself, which add nothing.
    for (std::vector<Tap>* order : {&lowest_first, &leftmost_first, &rightmost_first}) {
      order->resize(round_up(std::ssize(*order), kTapsAtOnce), {0, 0, -1000.0F});
    }
  }

  std::vector<Tap> lowest_first, leftmost_first, rightmost_first;
};

void bilateral_block_loop(const Array& in, const Array& out, const BilateralWindow& window, const Box& block) {
  [[maybe_unused]] const FlushToZero flush;
  const int radius = window.radius, slots = radius + 1, size = size_of(in.dtype());
  const int64_t height = in.shape(2), width = in.shape(3), left = block.start[2], count = block.size[2];
  // Pixels up to a radius outside a stretch weigh on it, and their own partners lie up to a radius further out.
  const int64_t stretch = round_up(ceil_div(count, kLanes), 4), margin = 2 * radius, cells = (stretch + 2 * margin) | 1;
  const Array ring = Array::empty(DType::kU8, {slots * cells * int64_t{sizeof(Cell)}});
  const auto slot = [&](int64_t y) { return ring.data<Cell>() + (y + radius) % slots * cells; };
  const auto offset = [&](int64_t y) {
    return (block.start[0] * height + std::clamp<int64_t>(y, 0, height - 1)) * width * size;
  };
  std::vector<float> line(stretch * (kLanes - 1) + cells), changes(stretch * kLanes);
  HalfWindow half(window);
  const Floats scale = splat(window.range_scale);

  int64_t loaded = block.start[1] - radius;
  for (int64_t y = loaded; y < block.end(1); ++y) {
    check_cancelled();
    for (; loaded <= y + radius; ++loaded) {
      load_row_clamped(in.data() + offset(loaded), in.dtype(), width, left - margin, line.data(), std::ssize(line));
      Cell* cell = slot(loaded);
      transpose(line.data(), stretch, cell->value, kCellFloats, kLanes, cells);
      for (int64_t i = 0; i < cells; ++i) {
        store(hn::Mul(load(cell[i].value), scale), cell[i].value);
        store(splat(0), cell[i].sum);
        store(splat(kFalloffPeak), cell[i].weight);
      }
    }
    const int64_t own = (y + radius) % slots;
    for (std::vector<Tap>* order : {&half.lowest_first, &half.leftmost_first, &half.rightmost_first}) {
      for (Tap& tap : *order) {
        const int64_t rows = own + tap.dy < slots ? tap.dy : tap.dy - slots;
        tap.offset = static_cast<int>((rows * cells + tap.dx) * int64_t{sizeof(Cell)});
      }
    }
    Cell* cell = slot(y) + margin;
    const auto weigh = [&](int64_t first, int64_t length, const std::vector<Tap>& taps, int64_t used) {
      weigh_pairs(cell + first, length, taps.data(), std::min(used, std::ssize(taps)),
                  in.data() + offset(loaded) + left * size, out.data() + offset(y) + left * size);
    };
    for (int k = 1; k <= radius; ++k) weigh(k - radius - 1, 1, half.rightmost_first, k * (radius + 1));
    weigh(0, stretch, half.lowest_first, (loaded - block.start[1]) * (2 * radius + 1));
    for (int k = radius; k >= 1; --k) weigh(stretch + radius - k, 1, half.leftmost_first, k * radius);
    if (y < block.start[1]) continue;

    for (int64_t i = 0; i < stretch; ++i)
      store(hn::Div(load(cell[i].sum), hn::Mul(load(cell[i].weight), scale)), cell[i].sum);
    transpose(cell->sum, kCellFloats, changes.data(), stretch, stretch, kLanes);
    load_row(in.data() + offset(y) + left * size, in.dtype(), line.data(), count);
    for (int64_t x = 0; x < count; x += kLanes) store(hn::Add(load(&line[x]), load(&changes[x])), &line[x]);
    store_row(line.data(), out.data() + offset(y) + left * size, out.dtype(), count);
  }
}

/// Each argument holds kSamples planes `pitch` apart; `sums` has one more, for the weights.
template <int kSamples>
void weigh_row(const float* centres, const float* others, float* sums, const BilateralWindow& window, int row_distance,
               int64_t pitch, int64_t width) {
  [[maybe_unused]] const FlushToZero flush;
  const Floats scale = splat(-window.range_scale * window.range_scale);
  for (int64_t x = 0; x < width; x += kLanes) {
    Floats totals[kSamples + 1];
    for (int s = 0; s <= kSamples; ++s) totals[s] = load(sums + s * pitch + x);
    for (int dx = -window.radius; dx <= window.radius; ++dx) {
      Floats differences[kSamples], squared = splat(0);
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) {
        differences[s] = hn::Sub(load(others + s * pitch + x + dx), load(centres + s * pitch + x));
        squared = hn::MulAdd(differences[s], differences[s], squared);
      }
      Floats weight[] = {hn::MulAdd(squared, scale, splat(space_exponent(window, row_distance + dx * dx)))};
      fall_off(weight);
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) totals[s] = hn::MulAdd(weight[0], differences[s], totals[s]);
      totals[kSamples] = hn::Add(totals[kSamples], weight[0]);
    }
    for (int s = 0; s <= kSamples; ++s) store(totals[s], sums + s * pitch + x);
  }
}

void bilateral_row_loop(const Array& in, const Array& out, const BilateralWindow& window, int64_t row) {
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3), samples = in.shape(4);
  const int64_t y = row % height, z = row / height % depth, row_bytes = width * samples * size_of(in.dtype());
  const int radius = window.radius;
  const int64_t pitch = round_up(width, kLanes) + 2 * radius;
  const Array scratch = Array::zeros(DType::kF32, {4 * samples + 1, pitch});
  float *line = scratch.data<float>(), *centres = line + samples * pitch, *others = centres + samples * pitch;
  float* sums = others + samples * pitch;
  const SampleRun run{sizeof(float), static_cast<int>(samples), width, pitch * int64_t{sizeof(float)}};
  const auto load_planes = [&](int64_t index, float* planes) {
    load_row(in.data() + index * row_bytes, in.dtype(), samples == 1 ? planes + radius : line, width * samples);
    if (samples > 1) split_samples(line, planes + radius, run);
    for (float* plane = planes; plane < planes + samples * pitch; plane += pitch) {
      std::fill_n(plane, radius, plane[radius]);
      std::fill(plane + radius + width, plane + pitch, plane[radius + width - 1]);
    }
  };
  const auto weigh = samples == 1   ? weigh_row<1>
                     : samples == 2 ? weigh_row<2>
                     : samples == 3 ? weigh_row<3>
                                    : weigh_row<4>;
  load_planes(row, centres);
  for (int dz = -window.radius_z; dz <= window.radius_z; ++dz) {
    check_cancelled();
    for (int dy = -radius; dy <= radius; ++dy) {
      load_planes(row + (std::clamp<int64_t>(z + dz, 0, depth - 1) - z) * height +
                      std::clamp<int64_t>(y + dy, 0, height - 1) - y,
                  others);
      weigh(centres + radius, others + radius, sums, window, dz * dz + dy * dy, pitch, width);
    }
  }
  for (int64_t s = 0; s < samples; ++s) {
    for (int64_t x = 0; x < width; x += kLanes) {
      const Floats change = hn::Div(load(sums + s * pitch + x), load(sums + samples * pitch + x));
      store(hn::Add(load(centres + s * pitch + radius + x), change), sums + s * pitch + x);
    }
  }
  if (samples > 1) join_samples(sums, line, run);
  store_row(samples == 1 ? sums : line, out.data() + row * row_bytes, out.dtype(), width * samples);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(bilateral_block_loop);
HWY_EXPORT(bilateral_row_loop);

void bilateral_block(const Array& in, const Array& out, const BilateralWindow& window, const Box& block) {
  HWY_DYNAMIC_DISPATCH(bilateral_block_loop)(in, out, window, block);
}

void bilateral_row(const Array& in, const Array& out, const BilateralWindow& window, int64_t row) {
  HWY_DYNAMIC_DISPATCH(bilateral_row_loop)(in, out, window, row);
}

}  // namespace voxelmill
#endif
