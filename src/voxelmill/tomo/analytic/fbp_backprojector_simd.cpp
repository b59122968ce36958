#include "voxelmill/tomo/analytic/fbp_backprojector_simd.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/analytic/fbp_backprojector_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

using tomo::FbpPass;
using tomo::Lattice;

constexpr int kTile = 64;

/// For a parallel beam with pixels no wider than bins, and a tile well within the line: the bins of a vector of pixels
/// then lie within one vector. `corner` is where the tile's first pixel falls.
void fbp_narrow_view(const float* line, float corner, float x_step, float y_step, int columns, int rows, float* sums) {
  const float lowest_lane = std::min(0.0F, x_step * (kLanes - 1));
  const Floats lanes = hn::Max(hn::MulSub(counting(0), splat(x_step), splat(lowest_lane)), splat(0));
  float fractions[kTile];
  int firsts[kTile];
  for (int i = 0; i < columns; i += kLanes) {
    for (int row = 0; row < kTile; row += kLanes) {
      const Floats lowest = hn::MulAdd(counting(static_cast<float>(row)), splat(y_step),
                                       splat(corner + static_cast<float>(i) * x_step + lowest_lane));
      const Floats whole = hn::Floor(lowest);
      // Rounding must not carry the last lane past the vector.
      store(hn::Min(hn::Sub(lowest, whole), splat(0.99999F)), &fractions[row]);
      hn::StoreU(hn::ConvertTo(kInts, whole), kInts, &firsts[row]);
    }
    for (int row = 0; row < rows; ++row) {
      const Floats position = hn::Add(lanes, splat(fractions[row]));
      const Floats rounded = hn::Add(hn::Sub(position, splat(0.499999F)), splat(kRounder));
      const Floats fraction = hn::Sub(position, hn::Sub(rounded, splat(kRounder)));
      const auto picks = hn::IndicesFromVec(kFloats, hn::And(hn::BitCast(kInts, rounded), splat_int(kLanes - 1)));
      const Floats low = hn::TableLookupLanes(load(line + firsts[row]), picks);
      const Floats high = hn::TableLookupLanes(load(line + firsts[row] + 1), picks);
      float* sum = sums + row * kTile + i;
      store(hn::MulAdd(hn::Sub(high, low), fraction, hn::Add(load(sum), low)), sum);
    }
  }
}

void fbp_any_view(const Lattice& g, const float* v, const float* line, float left, float top, int columns, int rows,
                  float* sums) {
  for (int row = 0; row < rows; ++row) {
    const float y = top + static_cast<float>(row);
    for (int i = 0; i < columns; i += kLanes) {
      const Floats x = hn::Min(counting(left + static_cast<float>(i)), splat(g.x_middle));
      const Floats nearness = hn::Div(splat(1), hn::MulAdd(x, splat(v[2]), splat(v[3] * y + 1)));
      const Floats position = hn::MulAdd(hn::MulAdd(x, splat(v[0]), splat(v[1] * y)), nearness, splat(g.center));
      const Floats whole = hn::Floor(position);
      const Window window(hn::ConvertTo(kInts, whole), 0, 1, g.bins);
      const Floats low = window.at(line, 0);
      const Floats value = hn::MulAdd(hn::Sub(window.at(line, 1), low), hn::Sub(position, whole), low);
      store(hn::MulAdd(value, hn::Mul(nearness, nearness), load(sums + row * kTile + i)), sums + row * kTile + i);
    }
  }
}

void fbp_tile(const FbpPass& pass, int64_t slice, int first_row, int first_column) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kTile, g.width - first_column), rows = std::min(kTile, g.height - first_row);
  const float left = static_cast<float>(first_column) - g.x_middle, top = static_cast<float>(first_row) - g.y_middle;
  alignas(64) std::array<float, size_t{kTile} * kTile> sums{};
  for (int64_t view = 0; view < g.views; ++view) {
    const float *v = pass.views + 4 * view, *line = pass.filtered + (view * g.rows + slice) * g.bins;
    const float corner = v[0] * left + v[1] * top + g.center;
    const float across = v[0] * static_cast<float>(round_up(columns, kLanes) - 1),
                down = v[1] * static_cast<float>(rows - 1);
    const bool within =
        corner + std::min(across, 0.0F) + std::min(down, 0.0F) >= 1 &&
        corner + std::max(across, 0.0F) + std::max(down, 0.0F) < static_cast<float>(g.bins - kLanes - 1);
    if (v[2] == 0 && v[3] == 0 && std::abs(v[0]) <= 1 && within) {
      fbp_narrow_view(line, corner, v[0], v[1], columns, rows, sums.data());
    } else {
      fbp_any_view(g, v, line, left, top, columns, rows, sums.data());
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(&sums[row * kTile], columns,
                pass.volume + (slice * g.height + first_row + row) * g.width + first_column);
  }
}

constexpr int kConeTile = 8;

/// Columns of voxels: two bins are blended over all rows, then resampled onto the column.
void fbp_columns(const FbpPass& pass, int top, int left) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kConeTile, g.width - left), count = columns * std::min(kConeTile, g.height - top);
  const int64_t pitch = g.slices + kLanes;
  std::vector<float> sums(count * pitch), line(g.rows + kLanes);
  for (int64_t view = 0; view < g.views; ++view) {
    const float* v = pass.views + 4 * view;
    for (int i = 0; i < count; ++i) {
      const int column = left + i % columns, row = top + i / columns;
      const float x = static_cast<float>(column) - g.x_middle, y = static_cast<float>(row) - g.y_middle;
      const float nearness = 1 / (v[2] * x + (v[3] * y + 1)), position = (v[0] * x + v[1] * y) * nearness + g.center;
      if (position < 0 || position >= static_cast<float>(g.bins - 1)) continue;
      const int bin = static_cast<int>(position);
      const float* values = pass.filtered + (view * g.bins + bin) * g.rows;
      for (int at = 0; at < g.rows; at += kLanes) {
        const Floats low = load_some(values + at, g.rows - at), high = load_some(values + g.rows + at, g.rows - at);
        store(hn::MulAdd(hn::Sub(high, low), splat(position - static_cast<float>(bin)), low), &line[at]);
      }
      add_resampled(line.data(), {g.first_row, g.rows}, &sums[i * pitch], {g.first_slice, g.slices}, g.z_middle,
                    g.bins_per_pixel * nearness, g.center_row, 1, 1, nearness * nearness);
    }
  }
  for (int64_t slice = 0; slice < g.slices; ++slice) {
    for (int i = 0; i < count; ++i) {
      pass.volume[(slice * g.height + top + i / columns) * g.width + left + i % columns] = sums[i * pitch + slice];
    }
  }
}

}  // namespace

void fbp_slices_loop(const FbpPass& pass) {
  const int64_t across = ceil_div(pass.lattice.width, kTile), tiles = across * ceil_div(pass.lattice.height, kTile);
  parallel_for(pass.lattice.slices * tiles, 1, [&](int64_t piece, int64_t) {
    fbp_tile(pass, piece / tiles, static_cast<int>(piece % tiles / across) * kTile,
             static_cast<int>(piece % across) * kTile);
  });
}

void fbp_cone_loop(const FbpPass& pass) {
  const int64_t across = ceil_div(pass.lattice.width, kConeTile);
  parallel_for(across * ceil_div(pass.lattice.height, kConeTile), 1, [&](int64_t piece, int64_t) {
    fbp_columns(pass, static_cast<int>(piece / across) * kConeTile, static_cast<int>(piece % across) * kConeTile);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(fbp_slices_loop);
HWY_EXPORT(fbp_cone_loop);

void tomo::fbp_slices_on_cpu(const FbpPass& pass) { HWY_DYNAMIC_DISPATCH(fbp_slices_loop)(pass); }
void tomo::fbp_cone_on_cpu(const FbpPass& pass) { HWY_DYNAMIC_DISPATCH(fbp_cone_loop)(pass); }

}  // namespace voxelmill
#endif
