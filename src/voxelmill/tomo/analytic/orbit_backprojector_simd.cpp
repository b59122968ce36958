#include "voxelmill/tomo/analytic/orbit_backprojector_simd.hpp"

#include <algorithm>
#include <array>

#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/analytic/orbit_backprojector_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

using tomo::HeldViews;
using tomo::HelixShape;
using tomo::Lattice;
using tomo::OrbitPass;

/// A piece of work is a vector of columns in this many lines of a slice, which read the same cells of a view.
constexpr int kLines = 32;
using Sums = std::array<float, size_t{kLines} * kLanes>;

HWY_INLINE Floats mix(Floats from, Floats to, Floats part) { return hn::MulAdd(hn::Sub(to, from), part, from); }

/// row[0] · x + row[1] · y + row[2] · z + last.
HWY_INLINE Floats applied(const float* row, Floats x, float y, float z, float last) {
  return hn::MulAdd(splat(row[0]), x, splat(row[1] * y + row[2] * z + last));
}

HWY_INLINE Floats view_at(const float* view, const HeldViews& held, Floats bin, Floats row) {
  const Floats left = hn::Floor(bin), below = hn::Floor(row);
  const auto across = hn::And(hn::Ge(bin, splat(0)), hn::Lt(bin, splat(static_cast<float>(held.bins - 1))));
  Floats lines[2];
  for (int i = 0; i < 2; ++i) {
    const Floats line = hn::Add(below, splat(static_cast<float>(i - held.first_row)));
    const auto inside =
        hn::And(across, hn::And(hn::Ge(line, splat(0)), hn::Lt(line, splat(static_cast<float>(held.rows)))));
    const Ints index = hn::IfThenElseZero(
        hn::RebindMask(kInts, inside),
        hn::Add(hn::Mul(hn::ConvertTo(kInts, line), splat_int(held.bins)), hn::ConvertTo(kInts, left)));
    lines[i] = hn::IfThenElseZero(inside, mix(hn::GatherIndex(kFloats, view, index),
                                              hn::GatherIndex(kFloats, view + 1, index), hn::Sub(bin, left)));
  }
  return mix(lines[0], lines[1], hn::Sub(row, below));
}

void add_circle(const OrbitPass& pass, Floats x, float top, int lines, float z, Sums& sums) {
  const HeldViews held = pass.held;
  for (int64_t i = 0; i < held.views; ++i) {
    const float *v = pass.views + 12 * i, *view = pass.filtered + i * held.rows * held.bins;
    for (int64_t line = 0; line < lines; ++line) {
      const float y = top + static_cast<float>(line);
      const Floats nearness = hn::Div(splat(1), applied(v + 8, x, y, z, 1));
      const Floats value = view_at(view, held, hn::MulAdd(applied(v, x, y, z, 0), nearness, splat(v[3])),
                                   hn::MulAdd(applied(v + 4, x, y, z, 0), nearness, splat(v[7])));
      store(hn::MulAdd(hn::Mul(splat(v[11]), hn::Mul(nearness, nearness)), value, load(&sums[line * kLanes])),
            &sums[line * kLanes]);
    }
  }
}

/// The row on which voxels fall in a view of a helix.
HWY_INLINE Floats helix_row(Floats t, Floats along, Floats z, const float* heights, const HelixShape& h) {
  const Floats sine = hn::Clamp(hn::Mul(t, splat(h.nearness)), splat(-0.95F), splat(0.95F)),
               square = hn::Mul(sine, sine);
  Floats series = splat(0.0446F);
  for (const float term : {0.075F, 1.0F / 6, 1.0F}) series = hn::MulAdd(series, square, splat(term));
  const auto lead = static_cast<float>(h.lead);
  const Floats step =
      hn::Clamp(hn::MulAdd(hn::Mul(sine, series), splat(h.steps_per_radian), splat(lead)), splat(0), splat(2 * lead));
  const Window window(hn::ConvertTo(kInts, step), 0, 1, 2 * h.lead + 2);
  const Floats height = mix(window.at(heights, 0), window.at(heights, 1), hn::Sub(step, hn::Floor(step)));
  const Floats depth = hn::Max(hn::MulAdd(along, splat(h.nearness), hn::Sqrt(hn::Sub(splat(1), square))), splat(0.01F));
  return hn::MulAdd(hn::Sub(z, height), hn::Div(splat(h.bins_per_pixel), depth), splat(h.center_row));
}

void add_helix(const OrbitPass& pass, Floats a, float top, int lines, float c, const int* near, Sums& sums) {
  const HeldViews held = pass.held;
  const HelixShape h = pass.helix;
  for (int64_t j = held.first_view; j < held.first_view + held.views; ++j) {
    const Floats cosine = splat(pass.views[2 * j]), sine = splat(pass.views[2 * j + 1]);
    for (int64_t line = 0; line < lines; ++line) {
      const float b = top + static_cast<float>(line);
      const Floats x = applied(h.x, a, b, c, h.x[3]), y = applied(h.y, a, b, c, h.y[3]),
                   z = applied(h.z, a, b, c, h.z[3]);
      Floats sum = splat(0), total = splat(0);
      for (int64_t k = near[0] / h.per_half_turn, view = k * h.per_half_turn + j; view < near[1];
           ++k, view += h.per_half_turn) {
        if (view < near[0]) continue;
        const Floats side = splat(k % 2 != 0 ? -1 : 1), t = hn::Mul(side, hn::MulAdd(x, cosine, hn::Mul(y, sine)));
        const Floats row =
            helix_row(t, hn::Mul(side, hn::MulSub(y, cosine, hn::Mul(x, sine))), z, pass.heights + view, h);
        const Floats margin = hn::Sub(splat(h.middle_row + 1), hn::Abs(hn::Sub(row, splat(h.middle_row))));
        if (hn::AllFalse(kFloats, hn::Gt(margin, splat(0)))) continue;
        const Floats inside = hn::Clamp(hn::Mul(margin, splat(h.flank)), splat(0), splat(1));
        const Floats weight = hn::Mul(hn::Mul(inside, inside), hn::NegMulAdd(inside, splat(2), splat(3)));
        const float* cells =
            pass.filtered + ((k - held.first_half_turn) * held.views + j - held.first_view) * held.rows * held.bins;
        const Floats value = view_at(cells, held, hn::MulAdd(t, splat(h.bins_per_pixel), splat(h.center)),
                                     hn::Clamp(row, splat(0), splat(static_cast<float>(held.rows - 1))));
        sum = hn::MulAdd(value, weight, sum), total = hn::Add(total, weight);
      }
      store(hn::Add(load(&sums[line * kLanes]), hn::IfThenElseZero(hn::Gt(total, splat(0)), hn::Div(sum, total))),
            &sums[line * kLanes]);
    }
  }
}

void add_piece(const OrbitPass& pass, int64_t slice, int first_line, int column) {
  const Lattice& g = pass.lattice;
  const int lines = std::min(kLines, g.height - first_line);
  float* voxels = pass.volume + (slice * g.height + first_line) * g.width + column;
  Sums sums;
  for (int64_t line = 0; line < lines; ++line)
    store(load_some(voxels + line * g.width, g.width - column), &sums[line * kLanes]);
  const Floats x = hn::Min(counting(static_cast<float>(column) - g.x_middle), splat(g.x_middle));
  const float top = static_cast<float>(first_line) - g.y_middle,
              z = static_cast<float>(g.first_slice + slice) - g.z_middle;
  if (pass.heights == nullptr) {
    add_circle(pass, x, top, lines, z, sums);
  } else {
    add_helix(pass, x, top, lines, z, pass.near + 2 * slice, sums);
  }
  for (int64_t line = 0; line < lines; ++line)
    store_some(load(&sums[line * kLanes]), voxels + line * g.width, g.width - column);
}

}  // namespace

void fbp_orbit_loop(const OrbitPass& pass) {
  // Slices vary fastest, since they read nearly the same cells.
  const int64_t slices = pass.lattice.slices, across = ceil_div(pass.lattice.width, kLanes);
  parallel_for(ceil_div(pass.lattice.height, kLines) * across * slices, 1, [&](int64_t piece, int64_t) {
    add_piece(pass, piece % slices, static_cast<int>(piece / slices / across) * kLines,
              static_cast<int>(piece / slices % across) * kLanes);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(fbp_orbit_loop);

void tomo::fbp_orbit_on_cpu(const OrbitPass& pass) { HWY_DYNAMIC_DISPATCH(fbp_orbit_loop)(pass); }

}  // namespace voxelmill
#endif
