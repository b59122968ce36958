#include "voxelmill/tomo/project/projector_simd.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/project/projector_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/finish-inl.hpp"
#include "voxelmill/tomo/project/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

using tomo::Landing;
using tomo::Lattice;
using tomo::PixelPass;
using tomo::RayPass;

constexpr int kBlock = 128;  // Bins or columns in one piece of work.
constexpr int kBand = 16;    // Its rows.

/// The rays of a block that step one way, with their sums. The others are sent past the grid.
struct RayBlock {
  std::array<float, kBlock> starts, slopes, sums, lengths;
};

template <bool kNarrow>
void trace_block(RayBlock& rays, int count, const float* lines, int steps, int across, const Lattice& g) {
  constexpr int kRun = 8;
  const int spread = kNarrow ? 1 : g.spread;
  const float steepness = g.steepness;
  const Floats sharpness = splat(1.0F / static_cast<float>(spread));
  const Floats before = splat(static_cast<float>(-spread)), after = splat(static_cast<float>(across - 1 + spread));
  for (int top = 0; top < steps; top += kRun) {
    const float from_middle = static_cast<float>(top) - static_cast<float>(steps - 1) / 2;
    for (int i = 0; i < count; i += kLanes) {
      const Floats slope = load(&rays.slopes[i]), from = hn::MulAdd(splat(from_middle), slope, load(&rays.starts[i]));
      const Floats to = hn::MulAdd(splat(kRun - 1), slope, from);
      if (hn::AllFalse(kFloats, hn::And(hn::Gt(hn::Max(from, to), before), hn::Lt(hn::Min(from, to), after)))) continue;
      Floats sum = splat(0), length = splat(0);
      for (int k = 0; k < std::min(kRun, steps - top); ++k) {
        const Floats position = hn::Clamp(hn::MulAdd(splat(static_cast<float>(k)), slope, from), before, after);
        const Floats whole = hn::Floor(position), fraction = hn::Sub(position, whole);
        const Window window(hn::ConvertTo(kInts, whole), spread - 1, spread, across);
        HWY_UNROLL(2)
        for (int tap = 1 - spread; tap <= spread; ++tap) {
          const Floats weight = share(hn::Mul(hn::Sub(fraction, splat(static_cast<float>(tap))), sharpness), steepness);
          sum = hn::MulAdd(window.at(lines + int64_t{top + k} * across, tap), weight, sum);
          length = hn::Add(length, hn::IfThenElseZero(window.inside(tap), weight));
        }
      }
      store(hn::Add(load(&rays.sums[i]), sum), &rays.sums[i]);
      store(hn::Add(load(&rays.lengths[i]), length), &rays.lengths[i]);
    }
  }
}

void project_block(const RayPass& pass, int64_t slice, int view, int first_bin) {
  const Lattice& g = pass.lattice;
  const float* v = pass.views + int64_t{4} * view;
  const int count = std::min(kBlock, g.bins - first_bin);
  RayBlock rays{};
  std::array<float, kBlock> majors{};
  for (const bool upright : {true, false}) {
    bool any = false;
    for (int i = 0; i < count; i += kLanes) {
      const Floats bin = hn::Min(counting(static_cast<float>(first_bin + i)), splat(static_cast<float>(g.bins - 1)));
      const Floats s = hn::Sub(bin, splat(g.center));
      const Floats nx = hn::NegMulAdd(s, splat(v[2]), splat(v[0])), ny = hn::NegMulAdd(s, splat(v[3]), splat(v[1]));
      const auto mine = upright ? hn::Ge(hn::Abs(nx), hn::Abs(ny)) : hn::Lt(hn::Abs(nx), hn::Abs(ny));
      const Floats major = upright ? nx : ny,
                   start = hn::Add(hn::Div(s, major), splat(upright ? g.x_middle : g.y_middle));
      store(hn::IfThenElse(mine, start, splat(-1e6F)), &rays.starts[i]);
      store(hn::IfThenElseZero(mine, hn::Neg(hn::Div(upright ? ny : nx, major))), &rays.slopes[i]);
      store(hn::Max(hn::Abs(nx), hn::Abs(ny)), &majors[i]);
      any = any || !hn::AllFalse(kFloats, mine);
    }
    if (!any) continue;
    (g.spread == 1 ? trace_block<true>
                   : trace_block<false>)(rays, count, (upright ? pass.image : pass.turned) + slice * g.height * g.width,
                                         upright ? g.height : g.width, upright ? g.width : g.height, g);
  }
  for (int i = 0; i < count; i += kLanes) {
    const Floats scale = hn::Div(load_some(pass.norms + first_bin + i, count - i),
                                 hn::Mul(load(&majors[i]), splat(static_cast<float>(g.spread))));
    finish_rays(pass, hn::Mul(load(&rays.sums[i]), scale), hn::Mul(load(&rays.lengths[i]), scale),
                (slice * g.views + view) * g.bins + first_bin + i, count - i);
  }
}

/// Adds one view to the sums and weights of a tile, which are kBlock wide.
template <bool kFan>
void gather_view(const PixelPass& pass, const float* v, const float* line, float left, float top, int columns, int rows,
                 float* sums, float* weights) {
  const Lattice& g = pass.lattice;
  // The reach is a convex function over a linear one, so it is largest at a corner.
  float reach = 0;
  for (const float x : {left, left + static_cast<float>(columns - 1)}) {
    for (const float y : {top, top + static_cast<float>(rows - 1)}) {
      reach = std::max(reach, Landing(v, x, y, g).reach());
    }
  }
  const int taps = static_cast<int>(std::ceil(reach));
  const Floats spread = splat(static_cast<float>(g.spread));
  const Floats parallel_sharpness = splat(1 / Landing(v, 0, 0, g).width(0));
  for (int row = 0; row < rows; ++row) {
    const float y = top + static_cast<float>(row);
    for (int i = 0; i < columns; i += kLanes) {
      const Floats x = hn::Min(counting(left + static_cast<float>(i)), splat(g.x_middle));
      const Floats along = hn::MulAdd(x, splat(v[0]), splat(v[1] * y));
      const Floats depth = kFan ? hn::MulAdd(x, splat(v[2]), splat(v[3] * y + 1)) : splat(1);
      const Floats whole = hn::Floor(hn::Add(kFan ? hn::Div(along, depth) : along, splat(g.center)));
      const Window window(hn::ConvertTo(kInts, whole), taps - 1, taps, g.bins);
      Floats sum = load(sums + row * kBlock + i), total = load(weights + row * kBlock + i);
      for (int tap = 1 - taps; tap <= taps; ++tap) {
        const Floats s = hn::Add(whole, splat(static_cast<float>(tap) - g.center));
        Floats sharpness = parallel_sharpness, norm = hn::IfThenElseZero(window.inside(tap), splat(pass.norms[0]));
        if constexpr (kFan) {
          const Floats nx = hn::NegMulAdd(s, splat(v[2]), splat(v[0])), ny = hn::NegMulAdd(s, splat(v[3]), splat(v[1]));
          sharpness = hn::Div(splat(1), hn::Mul(spread, hn::Max(hn::Abs(nx), hn::Abs(ny))));
          norm = window.at(pass.norms, tap);
        }
        const Floats weight =
            hn::Mul(hn::Mul(norm, sharpness), share(hn::Mul(hn::NegMulAdd(s, depth, along), sharpness), g.steepness));
        sum = hn::MulAdd(window.at(line, tap), weight, sum);
        total = hn::Add(total, weight);
      }
      store(sum, sums + row * kBlock + i);
      store(total, weights + row * kBlock + i);
    }
  }
}

void backproject_tile(const PixelPass& pass, int64_t slice, int top, int left) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kBlock, g.width - left), rows = std::min(kBand, g.height - top);
  alignas(64) std::array<float, size_t{kBand} * kBlock> sums{}, weights{};
  for (int view = pass.first_view; view < pass.first_view + pass.view_count; ++view) {
    const float* v = pass.views + int64_t{4} * view;
    (v[2] != 0 || v[3] != 0 ? gather_view<true> : gather_view<false>)(pass, v,
                                                                      pass.sinogram + (slice * g.views + view) * g.bins,
                                                                      static_cast<float>(left) - g.x_middle,
                                                                      static_cast<float>(top) - g.y_middle, columns,
                                                                      rows, sums.data(), weights.data());
  }
  for (int64_t row = 0; row < rows; ++row) {
    finish_pixels(pass, &sums[row * kBlock], &weights[row * kBlock], (slice * g.height + top + row) * g.width + left,
                  columns);
  }
}

}  // namespace

void project_slices_loop(const RayPass& pass, int64_t slices) {
  // Views vary fastest, since neighbouring views of one block of bins read nearly the same pixels.
  const int64_t blocks = ceil_div(pass.lattice.bins, kBlock), views = pass.view_count;
  parallel_for(slices * blocks * views, 1, [&](int64_t piece, int64_t) {
    project_block(pass, piece / (blocks * views), pass.first_view + static_cast<int>(piece % views),
                  static_cast<int>(piece / views % blocks) * kBlock);
  });
}

void backproject_slices_loop(const PixelPass& pass, int64_t slices) {
  const int64_t blocks = ceil_div(pass.lattice.width, kBlock), bands = ceil_div(pass.lattice.height, kBand);
  parallel_for(slices * bands * blocks, 16 / pass.view_count, [&](int64_t from, int64_t to) {
    for (int64_t piece = from; piece < to; ++piece) {
      backproject_tile(pass, piece / (bands * blocks), static_cast<int>(piece / blocks % bands) * kBand,
                       static_cast<int>(piece % blocks) * kBlock);
    }
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(project_slices_loop);
HWY_EXPORT(backproject_slices_loop);

void tomo::project_slices_on_cpu(const RayPass& pass, int64_t slices) {
  HWY_DYNAMIC_DISPATCH(project_slices_loop)(pass, slices);
}

void tomo::backproject_slices_on_cpu(const PixelPass& pass, int64_t slices) {
  HWY_DYNAMIC_DISPATCH(backproject_slices_loop)(pass, slices);
}

}  // namespace voxelmill
#endif
