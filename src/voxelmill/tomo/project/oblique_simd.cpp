// The projectors for views that lie any way. oblique_projector.kernel explains the steps.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/tomo/project/projector_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/project/oblique_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/tomo/project/finish-inl.hpp"
#include "voxelmill/tomo/project/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

using tomo::float4;
using tomo::Lattice;
using tomo::ObliqueView;
using tomo::PixelPass;
using tomo::RayPass;

constexpr int kVoxelTile = 4;  // The side of a piece of the backprojector's work.

/// A vector in space for each lane.
struct Triple {
  Floats x, y, z;
};

HWY_INLINE Triple triple_of(float4 a) { return {splat(a.x), splat(a.y), splat(a.z)}; }
HWY_INLINE Triple magnitudes(const Triple& a) { return {hn::Abs(a.x), hn::Abs(a.y), hn::Abs(a.z)}; }
HWY_INLINE Floats largest_of(const Triple& a) { return hn::Max(a.x, hn::Max(a.y, a.z)); }
HWY_INLINE Floats inner(const Triple& a, const Triple& b) {
  return hn::MulAdd(a.z, b.z, hn::MulAdd(a.y, b.y, hn::Mul(a.x, b.x)));
}
HWY_INLINE Triple outer(const Triple& a, const Triple& b) {
  return {hn::MulSub(a.y, b.z, hn::Mul(a.z, b.y)), hn::MulSub(a.z, b.x, hn::Mul(a.x, b.z)),
          hn::MulSub(a.x, b.y, hn::Mul(a.y, b.x))};
}
HWY_INLINE Triple moved(const Triple& from, Floats gain, const Triple& step) {
  return {hn::MulAdd(gain, step.x, from.x), hn::MulAdd(gain, step.y, from.y), hn::MulAdd(gain, step.z, from.z)};
}
HWY_INLINE Triple scaled(const Triple& a, Floats gain) {
  return {hn::Mul(a.x, gain), hn::Mul(a.y, gain), hn::Mul(a.z, gain)};
}
HWY_INLINE float least_lane(Floats values) { return hn::GetLane(hn::MinOfLanes(kFloats, values)); }
HWY_INLINE float greatest_lane(Floats values) { return hn::GetLane(hn::MaxOfLanes(kFloats, values)); }

HWY_INLINE Triple bin_direction(const ObliqueView& view, Floats bin) {
  return moved(triple_of(view.direction), hn::Mul(hn::Sub(bin, splat(view.to_bin.w)), splat(view.direction.w)),
               triple_of(view.u));
}
HWY_INLINE Triple cell_direction(const ObliqueView& view, const Triple& of_bin, Floats row) {
  return moved(of_bin, hn::Mul(hn::Sub(row, splat(view.to_row.w)), splat(view.direction.w)), triple_of(view.v));
}

/// One axis of a block of voxels, and how rays move along it.
struct Course {
  int first, count, stride;
  float middle;
  Floats point, direction;
};

/// Where rays cross the planes that they step through, along one of the two other axes.
struct Crossing {
  HWY_INLINE Crossing(const Course& own, const Course& along)
      : slope(hn::Div(own.direction, along.direction)),
        start(hn::Add(hn::NegMulAdd(along.point, slope, own.point), splat(own.middle))),
        before(splat(static_cast<float>(own.first) - 0.5F)),
        after(splat(static_cast<float>(own.first + own.count) - 0.5F)) {}

  /// Narrows the steps, counted from the middle, to those within `spread` of the block.
  HWY_INLINE void narrow(Floats& low, Floats& high, float spread) const {
    const Floats per_slope =
        hn::Div(splat(1), hn::IfThenElse(hn::Lt(hn::Abs(slope), splat(1e-9F)), splat(1e-9F), slope));
    const Floats from = hn::Mul(hn::Sub(hn::Sub(before, splat(spread)), start), per_slope);
    const Floats to = hn::Mul(hn::Sub(hn::Add(after, splat(spread)), start), per_slope);
    low = hn::Max(low, hn::Min(from, to)), high = hn::Min(high, hn::Max(from, to));
  }
  HWY_INLINE auto holds(Floats index) const { return hn::And(hn::Gt(index, before), hn::Lt(index, after)); }

  Floats slope, start, before, after;
};

/// Adds a block of voxels to the rays that `mine` marks, which step along `along`.
template <bool kNarrow, class Mask>
HWY_INLINE void trace(const float* voxels, const Course& along, const Course& a, const Course& b, Mask mine,
                      const Lattice& g, Floats& sum, Floats& length) {
  if (hn::AllFalse(kFloats, mine)) return;
  const int spread = kNarrow ? 1 : g.spread;
  const Crossing on_a(a, along), on_b(b, along);
  Floats low = splat(static_cast<float>(along.first) - along.middle),
         high = hn::Add(low, splat(static_cast<float>(along.count - 1)));
  on_a.narrow(low, high, static_cast<float>(spread));
  on_b.narrow(low, high, static_cast<float>(spread));
  mine = hn::And(mine, hn::Le(low, high));
  if (hn::AllFalse(kFloats, mine)) return;
  const auto first = static_cast<int>(std::ceil(least_lane(hn::IfThenElse(mine, low, splat(1e6F))) + along.middle));
  const auto last =
      static_cast<int>(std::floor(greatest_lane(hn::IfThenElse(mine, high, splat(-1e6F))) + along.middle));
  const Floats sharpness = splat(1 / static_cast<float>(spread));
  for (int step = first; step <= last; ++step) {
    const float* plane = voxels + int64_t{step - along.first} * along.stride;
    const Floats from_middle = splat(static_cast<float>(step) - along.middle);
    const Floats a_place = hn::MulAdd(from_middle, on_a.slope, on_a.start), a_below = hn::Floor(a_place);
    const Floats b_place = hn::MulAdd(from_middle, on_b.slope, on_b.start), b_below = hn::Floor(b_place);
    const Ints corner =
        hn::Add(hn::Mul(hn::Sub(hn::ConvertTo(kInts, a_below), splat_int(a.first)), splat_int(a.stride)),
                hn::Mul(hn::Sub(hn::ConvertTo(kInts, b_below), splat_int(b.first)), splat_int(b.stride)));
    HWY_UNROLL(2)
    for (int i = 1 - spread; i <= spread; ++i) {
      const Floats at_a = hn::Add(a_below, splat(static_cast<float>(i)));
      const Floats side = share(hn::Mul(hn::Sub(a_place, at_a), sharpness), g.steepness);
      HWY_UNROLL(2)
      for (int j = 1 - spread; j <= spread; ++j) {
        const Floats at_b = hn::Add(b_below, splat(static_cast<float>(j)));
        const auto inside = hn::And(mine, hn::And(on_a.holds(at_a), on_b.holds(at_b)));
        const Floats weight =
            hn::IfThenElseZero(inside, hn::Mul(side, share(hn::Mul(hn::Sub(b_place, at_b), sharpness), g.steepness)));
        const Ints index = hn::Add(corner, splat_int(static_cast<int>(int64_t{i} * a.stride + int64_t{j} * b.stride)));
        const Floats value = hn::GatherIndex(kFloats, plane, hn::IfThenElseZero(hn::RebindMask(kInts, inside), index));
        sum = hn::MulAdd(hn::IfThenElseZero(inside, value), weight, sum);
        length = hn::Add(length, weight);
      }
    }
  }
}

/// A vector of rows of one bin.
template <bool kNarrow>
void project_rows(const RayPass& pass, int view_index, int bin, int held_row) {
  const Lattice& g = pass.lattice;
  const ObliqueView& view = reinterpret_cast<const ObliqueView*>(pass.views)[view_index];
  const Floats row = hn::Min(counting(static_cast<float>(g.first_row + held_row)),
                             splat(static_cast<float>(g.first_row + g.rows - 1)));
  const Triple point = moved(scaled(triple_of(view.u), splat(static_cast<float>(bin) - view.to_bin.w)),
                             hn::Sub(row, splat(view.to_row.w)), triple_of(view.v));
  const Triple direction = cell_direction(view, bin_direction(view, splat(static_cast<float>(bin))), row),
               size = magnitudes(direction);
  const Floats major = largest_of(size);
  const auto along_y = hn::Eq(size.y, major), along_x = hn::AndNot(along_y, hn::Eq(size.x, major));
  Floats sum = splat(0), length = splat(0);
  // A gather's indices have 32 bits, so a very large volume is taken in blocks of lines.
  const int line_stride = g.width * g.slices, lines = INT32_MAX / line_stride;
  for (int64_t top = 0; top < g.height; top += lines) {
    const Course x{0, g.width, g.slices, g.x_middle, point.x, direction.x};
    const Course y{static_cast<int>(top),
                   static_cast<int>(std::min<int64_t>(lines, g.height - top)),
                   line_stride,
                   g.y_middle,
                   point.y,
                   direction.y};
    const Course z{g.first_slice, g.slices, 1, g.z_middle, point.z, direction.z};
    const float* voxels = pass.image + top * line_stride;
    trace<kNarrow>(voxels, y, x, z, along_y, g, sum, length);
    trace<kNarrow>(voxels, x, y, z, along_x, g, sum, length);
    trace<kNarrow>(voxels, z, x, y, hn::Not(hn::Or(along_x, along_y)), g, sum, length);
  }
  const Floats scale = hn::Div(
      hn::Mul(hn::Sqrt(inner(direction, direction)), splat(g.pixel_size / static_cast<float>(g.spread * g.spread))),
      major);
  finish_rays(pass, hn::Mul(sum, scale), hn::Mul(length, scale),
              (int64_t{view_index} * g.bins + bin) * g.rows + held_row, g.rows - held_row);
}

/// How far a voxel's weight reaches along a detector's axis, over the reach and times the depth. A ray may step along
/// each axis on which `size` is not below `least`.
HWY_INLINE Floats reach_along(const Triple& gradient, const Triple& size, Floats least) {
  const Triple own = magnitudes(gradient);
  return largest_of({hn::IfThenElseZero(hn::Ge(size.x, least), hn::Add(own.y, own.z)),
                     hn::IfThenElseZero(hn::Ge(size.y, least), hn::Add(own.x, own.z)),
                     hn::IfThenElseZero(hn::Ge(size.z, least), hn::Add(own.x, own.y))});
}

/// Adds one view to a vector of voxels.
HWY_INLINE void gather_rays(const ObliqueView& view, const float* values, const Triple& voxel, const Lattice& g,
                            float* sums, float* weights) {
  const Triple to_bin = triple_of(view.to_bin), to_row = triple_of(view.to_row), to_depth = triple_of(view.to_depth);
  const Floats depth = hn::Add(inner(to_depth, voxel), splat(1)), nearness = hn::Div(splat(1), depth);
  const Floats s = hn::Mul(inner(to_bin, voxel), nearness), t = hn::Mul(inner(to_row, voxel), nearness);
  const Triple through = moved(triple_of(view.direction), splat(view.direction.w), voxel), size = magnitudes(through);
  const Floats least = hn::MulSub(largest_of(size), splat(0.9999F), splat(2 * g.reach * view.direction.w));
  const Floats reach = hn::Div(splat(g.reach), hn::Sub(depth, splat(g.reach * view.to_depth.w)));
  const Floats half_width = hn::Mul(reach_along(moved(to_bin, hn::Neg(s), to_depth), size, least), reach);
  const Floats half_height = hn::Mul(reach_along(moved(to_row, hn::Neg(t), to_depth), size, least), reach);
  const Floats at_bin = hn::Add(s, splat(view.to_bin.w)), at_row = hn::Add(t, splat(view.to_row.w));
  const Floats top = splat(static_cast<float>(g.first_row)),
               bottom = splat(static_cast<float>(g.first_row + g.rows - 1));
  const Floats first_bin = hn::Ceil(hn::Max(hn::Sub(at_bin, half_width), splat(0)));
  const Floats last_bin = hn::Min(hn::Add(at_bin, half_width), splat(static_cast<float>(g.bins - 1)));
  const Floats first_row = hn::Ceil(hn::Max(hn::Sub(at_row, half_height), top));
  const Floats last_row = hn::Min(hn::Add(at_row, half_height), bottom);
  const Triple by_bin = outer(through, triple_of(view.u)), by_row = outer(through, triple_of(view.v));
  const Floats plateau = splat(0.5F + 0.5F * g.steepness), flank = splat(g.steepness / static_cast<float>(g.spread));
  Floats sum = load(sums), total = load(weights);
  for (Floats bin = first_bin; !hn::AllFalse(kFloats, hn::Le(bin, last_bin)); bin = hn::Add(bin, splat(1))) {
    const Triple of_bin = bin_direction(view, bin),
                 bin_miss = scaled(by_bin, hn::Sub(hn::Sub(bin, splat(view.to_bin.w)), s));
    const Ints line = hn::Sub(hn::Mul(hn::ConvertTo(kInts, bin), splat_int(g.rows)), splat_int(g.first_row));
    for (Floats row = first_row;; row = hn::Add(row, splat(1))) {
      const auto inside = hn::And(hn::Le(bin, last_bin), hn::Le(row, last_row));
      if (hn::AllFalse(kFloats, inside)) break;
      const Triple direction = cell_direction(view, of_bin, row), own = magnitudes(direction);
      const Triple miss = magnitudes(moved(bin_miss, hn::Sub(hn::Sub(row, splat(view.to_row.w)), t), by_row));
      const Floats major = largest_of(own), per_major = hn::Div(splat(1), major), slope = hn::Mul(flank, per_major);
      const auto along_y = hn::Eq(own.y, major), along_x = hn::AndNot(along_y, hn::Eq(own.x, major));
      const Floats one = hn::NegMulAdd(hn::IfThenElse(along_x, miss.y, miss.x), slope, plateau);
      const Floats other = hn::NegMulAdd(hn::IfThenElse(hn::Or(along_x, along_y), miss.z, miss.y), slope, plateau);
      const Floats shares = hn::Mul(hn::Clamp(one, splat(0), splat(1)), hn::Clamp(other, splat(0), splat(1)));
      const Floats weight =
          hn::IfThenElseZero(inside, hn::Mul(shares, hn::Mul(hn::Sqrt(inner(direction, direction)), per_major)));
      const Ints index = hn::IfThenElseZero(hn::RebindMask(kInts, inside), hn::Add(line, hn::ConvertTo(kInts, row)));
      sum = hn::MulAdd(hn::IfThenElseZero(inside, hn::GatherIndex(kFloats, values, index)), weight, sum);
      total = hn::Add(total, weight);
    }
  }
  store(sum, sums);
  store(total, weights);
}

void backproject_voxels(const PixelPass& pass, int top, int left) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kVoxelTile, g.width - left), count = columns * std::min(kVoxelTile, g.height - top);
  const int64_t pitch = round_up(g.slices, kLanes);
  std::vector<float> sums(count * pitch), weights(count * pitch);
  const Floats last_z = splat(static_cast<float>(g.first_slice + g.slices - 1) - g.z_middle);
  for (int view = pass.first_view; view < pass.first_view + pass.view_count; ++view) {
    for (int i = 0; i < count; ++i) {
      const int column = left + i % columns, line = top + i / columns;
      for (int slice = 0; slice < g.slices; slice += kLanes) {
        const Triple voxel{splat(static_cast<float>(column) - g.x_middle), splat(static_cast<float>(line) - g.y_middle),
                           hn::Min(counting(static_cast<float>(g.first_slice + slice) - g.z_middle), last_z)};
        gather_rays(reinterpret_cast<const ObliqueView*>(pass.views)[view],
                    pass.sinogram + int64_t{view} * g.bins * g.rows, voxel, g, &sums[i * pitch + slice],
                    &weights[i * pitch + slice]);
      }
    }
  }
  const float scale = g.pixel_size / static_cast<float>(g.spread * g.spread);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] *= scale, weights[i] *= scale;
  for (int i = 0; i < count; ++i) {
    finish_pixels(pass, &sums[i * pitch], &weights[i * pitch],
                  (int64_t{top + i / columns} * g.width + left + i % columns) * g.slices, g.slices);
  }
}

}  // namespace

void project_oblique_loop(const RayPass& pass) {
  // A piece is a patch of the detector, whose rays read the same voxels.
  constexpr int kBins = 16;
  const Lattice& g = pass.lattice;
  const int64_t views = pass.view_count, blocks = ceil_div(g.bins, kBins);
  parallel_for(ceil_div(g.rows, kLanes) * blocks * views, 1, [&](int64_t piece, int64_t) {
    const int first_bin = static_cast<int>(piece / views % blocks) * kBins;
    for (int bin = first_bin; bin < std::min(first_bin + kBins, g.bins); ++bin) {
      (g.spread == 1 ? project_rows<true> : project_rows<false>)(pass,
                                                                 pass.first_view + static_cast<int>(piece % views), bin,
                                                                 static_cast<int>(piece / views / blocks) * kLanes);
    }
  });
}

void backproject_oblique_loop(const PixelPass& pass) {
  const int64_t across = ceil_div(pass.lattice.width, kVoxelTile);
  parallel_for(ceil_div(pass.lattice.height, kVoxelTile) * across, 1, [&](int64_t piece, int64_t) {
    backproject_voxels(pass, static_cast<int>(piece / across) * kVoxelTile,
                       static_cast<int>(piece % across) * kVoxelTile);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(project_oblique_loop);
HWY_EXPORT(backproject_oblique_loop);

void tomo::project_oblique_on_cpu(const RayPass& pass) { HWY_DYNAMIC_DISPATCH(project_oblique_loop)(pass); }

void tomo::backproject_oblique_on_cpu(const PixelPass& pass) { HWY_DYNAMIC_DISPATCH(backproject_oblique_loop)(pass); }

}  // namespace voxelmill
#endif
