#include "voxelmill/tomo/project/projector_simd.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/project/projector_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

using tomo::Lattice;
using tomo::PixelPass;
using tomo::RayPass;

constexpr int kBlock = 128;  // Bins or columns in one piece of work.
constexpr int kBand = 16;    // Its rows.

HWY_INLINE Floats per_weight(Floats weight, const Lattice& g) {
  return hn::IfThenElseZero(hn::Gt(weight, splat(g.negligible)), hn::Div(splat(1), weight));
}

HWY_INLINE void finish_rays(const RayPass& pass, Floats sum, Floats length, int64_t index, int count) {
  const Floats value = pass.data != nullptr ? hn::Sub(load_some(pass.data + index, count), sum) : sum;
  if (pass.misfit != nullptr) store_some(value, pass.misfit + index, count);
  store_some(pass.per_length ? hn::Mul(value, per_weight(length, pass.lattice)) : value, pass.sinogram + index, count);
}

void finish_pixels(const PixelPass& pass, const float* sums, const float* weights, int64_t first, int count) {
  const tomo::PixelRule& rule = pass.rule;
  for (int i = 0; i < count; i += kLanes) {
    float* pixels = pass.image + first + i;
    Floats value = hn::Mul(load(sums + i), splat(rule.gain));
    if (rule.per_weight != 0) value = hn::Mul(value, per_weight(load(weights + i), pass.lattice));
    if (rule.adds != 0) value = hn::Add(value, load_some(pixels, count - i));
    const auto under = hn::Lt(value, splat(rule.lower)), over = hn::Gt(value, splat(rule.upper));
    store_some(hn::IfThenElse(under, splat(rule.lower), hn::IfThenElse(over, splat(rule.upper), value)), pixels,
               count - i);
    if (pass.masks == nullptr) continue;
    uint8_t* masks = pass.masks + first + i;
    const Floats bit = hn::IfThenElseZero(hn::Or(under, over), splat(static_cast<float>(rule.mask_bit)));
    store_some(hn::Add(load_some(masks, count - i), bit), masks, count - i);
  }
}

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

float scalar_share(float distance, const Lattice& g) { return hn::GetLane(share(splat(distance), g.steepness)); }

/// One pixel's place in a view. As in joseph.kernel.
struct Landing {
  Landing(const float* view, float x, float y, const Lattice& lattice)
      : v(view), along(v[0] * x + v[1] * y), depth(v[2] * x + (v[3] * y + 1)), g(lattice) {}
  float major(float s) const { return std::max(std::abs(v[0] - s * v[2]), std::abs(v[1] - s * v[3])); }
  float width(float s) const { return static_cast<float>(g.spread) * major(s); }
  float falls() const { return along / depth; }
  float reach() const {
    return g.reach * major(falls()) / (depth - g.reach * std::max(std::abs(v[2]), std::abs(v[3])));
  }
  float weight(float s) const { return scalar_share((along - s * depth) / width(s), g) / width(s); }

  const float* v;
  float along, depth;
  const Lattice& g;
};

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

/// All rows of one bin of a cone. Each column of voxels that the rays pass is resampled onto the rows.
void project_sheet(const RayPass& pass, int view, int bin) {
  const Lattice& g = pass.lattice;
  const float* v = pass.views + int64_t{4} * view;
  const float s = static_cast<float>(bin) - g.center, nx = v[0] - s * v[2], ny = v[1] - s * v[3];
  const bool upright = std::abs(nx) >= std::abs(ny);
  const float major = upright ? nx : ny, slope = -(upright ? ny : nx) / major, spread = static_cast<float>(g.spread);
  const float start = s / major + (upright ? g.x_middle : g.y_middle), middle = upright ? g.y_middle : g.x_middle;
  const int steps = upright ? g.height : g.width, across = upright ? g.width : g.height;
  std::vector<float> sums(g.rows + kLanes), lengths(g.rows + kLanes), ones(g.slices, 1.0F);
  for (int step = 0; step < steps; ++step) {
    const float position = start + (static_cast<float>(step) - middle) * slope;
    const int whole = static_cast<int>(std::floor(std::clamp(position, -1e6F, 1e6F)));
    for (int at = std::max(whole + 1 - g.spread, 0); at <= std::min(whole + g.spread, across - 1); ++at) {
      const int x = upright ? at : step, y = upright ? step : at;
      const float depth = Landing(v, static_cast<float>(x) - g.x_middle, static_cast<float>(y) - g.y_middle, g).depth;
      const float side = scalar_share((position - static_cast<float>(at)) / spread, g);
      for (int lengthwise = 0; lengthwise <= (pass.per_length ? 1 : 0); ++lengthwise) {
        add_resampled(lengthwise != 0 ? ones.data() : pass.image + (int64_t{y} * g.width + x) * g.slices,
                      {g.first_slice, g.slices}, lengthwise != 0 ? lengths.data() : sums.data(), {g.first_row, g.rows},
                      g.center_row, depth / g.bins_per_pixel, g.z_middle, spread, g.steepness, side);
      }
    }
  }
  for (int row = 0; row < g.rows; row += kLanes) {
    const Floats scale = hn::Mul(load_some(pass.norms + int64_t{bin} * g.rows + row, g.rows - row),
                                 splat(1 / (spread * spread * std::abs(major))));
    finish_rays(pass, hn::Mul(load(&sums[row]), scale), hn::Mul(load(&lengths[row]), scale),
                (int64_t{view} * g.bins + bin) * g.rows + row, g.rows - row);
  }
}

/// Up to kBand neighbouring columns of voxels. The bins that see a column are summed first, then resampled onto it.
void backproject_columns(const PixelPass& pass, int y, int left) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kBand, g.width - left);
  const int64_t pitch = g.slices + kLanes;
  const auto spread = static_cast<float>(g.spread);
  std::vector<float> sums(columns * pitch), weights(columns * pitch), line(g.rows + kLanes), line_weights(line.size());
  for (int view = pass.first_view; view < pass.first_view + pass.view_count; ++view) {
    for (int i = 0; i < columns; ++i) {
      const Landing landing(pass.views + int64_t{4} * view, static_cast<float>(left + i) - g.x_middle,
                            static_cast<float>(y) - g.y_middle, g);
      const float falls = landing.falls() + g.center, reach = landing.reach();
      const int first = std::max(static_cast<int>(std::ceil(falls - reach)), 0);
      const int last = std::min(static_cast<int>(std::floor(falls + reach)), g.bins - 1);
      if (first > last) continue;
      for (int bin = first; bin <= last; ++bin) {
        const Floats side = splat(landing.weight(static_cast<float>(bin) - g.center));
        const float* values = pass.sinogram + (int64_t{view} * g.bins + bin) * g.rows;
        for (int row = 0; row < g.rows; row += kLanes) {
          const Floats weight = hn::Mul(side, load_some(pass.norms + int64_t{bin} * g.rows + row, g.rows - row));
          const Floats before = bin == first ? splat(0) : load(&line[row]);
          store(hn::MulAdd(load_some(values + row, g.rows - row), weight, before), &line[row]);
          store(bin == first ? weight : hn::Add(weight, load(&line_weights[row])), &line_weights[row]);
        }
      }
      const float rows_per_slice = g.bins_per_pixel / landing.depth;
      for (int weighing = 0; weighing <= pass.rule.per_weight; ++weighing) {
        add_resampled((weighing != 0 ? line_weights : line).data(), {g.first_row, g.rows},
                      &(weighing != 0 ? weights : sums)[i * pitch], {g.first_slice, g.slices}, g.z_middle,
                      rows_per_slice, g.center_row, spread * rows_per_slice, g.steepness, 1 / spread);
      }
    }
  }
  for (int i = 0; i < columns; ++i) {
    finish_pixels(pass, &sums[i * pitch], &weights[i * pitch], (int64_t{y} * g.width + left + i) * g.slices, g.slices);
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

void project_cone_loop(const RayPass& pass) {
  const int64_t views = pass.view_count;
  parallel_for(pass.lattice.bins * views, 1, [&](int64_t piece, int64_t) {
    project_sheet(pass, pass.first_view + static_cast<int>(piece % views), static_cast<int>(piece / views));
  });
}

void backproject_cone_loop(const PixelPass& pass) {
  const int64_t blocks = ceil_div(pass.lattice.width, kBand);
  parallel_for(pass.lattice.height * blocks, 1, [&](int64_t piece, int64_t) {
    backproject_columns(pass, static_cast<int>(piece / blocks), static_cast<int>(piece % blocks) * kBand);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(project_slices_loop);
HWY_EXPORT(backproject_slices_loop);
HWY_EXPORT(project_cone_loop);
HWY_EXPORT(backproject_cone_loop);

void tomo::project_slices_on_cpu(const RayPass& pass, int64_t slices) {
  HWY_DYNAMIC_DISPATCH(project_slices_loop)(pass, slices);
}

void tomo::backproject_slices_on_cpu(const PixelPass& pass, int64_t slices) {
  HWY_DYNAMIC_DISPATCH(backproject_slices_loop)(pass, slices);
}

void tomo::project_cone_on_cpu(const RayPass& pass) { HWY_DYNAMIC_DISPATCH(project_cone_loop)(pass); }

void tomo::backproject_cone_on_cpu(const PixelPass& pass) { HWY_DYNAMIC_DISPATCH(backproject_cone_loop)(pass); }

}  // namespace voxelmill
#endif
