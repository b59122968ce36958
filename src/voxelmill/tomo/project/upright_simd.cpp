// The projectors for upright views. A column of voxels and the rows of a bin are resampled onto each other.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/tomo/project/projector_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/project/upright_simd.cpp"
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
using tomo::UprightView;

constexpr int kBinBlock = 32;   // Bins in one piece of the projector's work.
constexpr int kColumnTile = 8;  // The side of a piece of the backprojector's.
constexpr int kMostTaps = 8;
constexpr int kMargin = 4 * kLanes + 2 * kMostTaps + 8;

/// Lines of one length, with zeros on both sides that spare the resampling any test of its indices.
class Lines {
 public:
  Lines(int64_t count, int length) : pitch_(round_up(length + 2 * kMargin, kLanes)), values_(count * pitch_) {}
  float* operator[](int64_t line) { return &values_[line * pitch_ + kMargin]; }
  void hold(int64_t count) { values_.resize(std::max<size_t>(values_.size(), count * pitch_)); }

 private:
  int64_t pitch_;
  std::vector<float> values_;
};

/// The arguments of add_resampled that say where a target falls on a source.
struct Resampling {
  LinePart source, target;
  float from, scale, to, radius, steepness;

  float reach() const { return radius * (0.5F + 0.5F / steepness); }

  /// The same the other way round.
  Resampling reversed() const { return {target, source, to, 1 / scale, from, radius / std::abs(scale), steepness}; }

  /// The places within the target, from the first to the one after the last, that the source reaches.
  std::pair<int, int> reached() const {
    const float before = static_cast<float>(source.first - 1) - reach(),
                after = static_cast<float>(source.first + source.count) + reach();
    const float start = from - static_cast<float>(target.first), per_scale = 1 / scale;
    const auto [low, high] = std::minmax({(before - to) * per_scale + start, (after - to) * per_scale + start});
    const auto held = [&](float place) {
      return static_cast<int>(std::clamp(place, 0.0F, static_cast<float>(target.count)));
    };
    return {held(std::ceil(low)), held(std::floor(high) + 1)};
  }
};

/// As add_resampled, between Lines and over `places` only. The sources of a vector of targets must lie within two
/// vectors. kTaps is `taps`, or 0 for any.
template <bool kWeighs, int kTaps>
HWY_INLINE void add_nearby(const Resampling& how, std::pair<int, int> places, int taps, float gain,
                           std::array<const float*, 2> in, std::array<float*, 2> out) {
  const float offset = how.reach() - 0.5F;
  const Floats scale = splat(how.scale), to = splat(how.to - offset), plateau = splat(0.5F + 0.5F * how.steepness);
  const Floats flank = splat(how.steepness / how.radius), from = splat(how.from);
  const int back = how.scale < 0 ? 2 * kLanes - 1 : 0, source_first = how.source.first, target_first = how.target.first;
  for (int i = places.first; i < places.second; i += kLanes) {
    const Floats place = hn::MulAdd(hn::Sub(counting(static_cast<float>(target_first + i)), from), scale, to);
    const Floats first = hn::Round(place), short_of = hn::Sub(first, place);
    const Ints index = hn::ConvertTo(kInts, first);
    const int base = hn::GetLane(index) - back;
    const Ints within = hn::Sub(index, splat_int(base));
    const auto lanes = hn::IndicesFromVec(kFloats, hn::And(within, splat_int(kLanes - 1)));
    const auto is_low = hn::RebindMask(kFloats, hn::Lt(within, splat_int(kLanes)));
    Floats sums[2] = {splat(0), splat(0)};
    for (int tap = 0; tap < (kTaps > 0 ? kTaps : taps); ++tap) {
      const Floats miss = hn::Abs(hn::Add(short_of, splat(static_cast<float>(tap) - offset)));
      const Floats weight = hn::Clamp(hn::NegMulAdd(miss, flank, plateau), splat(0), splat(1));
      for (int line = 0; line <= (kWeighs ? 1 : 0); ++line) {
        const float* near = in[line] + (base - source_first + tap);
        sums[line] = hn::MulAdd(hn::IfThenElse(is_low, hn::TableLookupLanes(load(near), lanes),
                                               hn::TableLookupLanes(load(near + kLanes), lanes)),
                                weight, sums[line]);
      }
    }
    for (int line = 0; line <= (kWeighs ? 1 : 0); ++line)
      store(hn::MulAdd(sums[line], splat(gain), load(out[line] + i)), out[line] + i);
  }
}

/// The first of `in` and `out` are values, and if kWeighs the second are weights.
template <bool kWeighs>
HWY_INLINE void add_lines(const Resampling& how, std::pair<int, int> places, float gain, std::array<const float*, 2> in,
                          std::array<float*, 2> out) {
  const int taps = static_cast<int>(std::ceil(2 * how.reach()));
  if (std::abs(how.scale) <= 1.95F && taps <= kMostTaps) {
    if (taps <= 2) return add_nearby<kWeighs, 2>(how, places, taps, gain, in, out);
    if (taps == 3) return add_nearby<kWeighs, 3>(how, places, taps, gain, in, out);
    return add_nearby<kWeighs, 0>(how, places, taps, gain, in, out);
  }
  for (int line = 0; line <= (kWeighs ? 1 : 0); ++line) {
    add_resampled(in[line], how.source, out[line] + places.first,
                  {how.target.first + places.first, places.second - places.first}, how.from, how.scale, how.to,
                  how.radius, how.steepness, gain);
  }
}

/// As in upright.kernel, for the slab's rows from `row` on.
HWY_INLINE Floats norms_at(const UprightView& view, int bin, int row, const Lattice& g) {
  const tomo::float4 line = view.line;
  const float s = static_cast<float>(bin) - view.center, nx = line.x - s * line.z, ny = line.y - s * line.w;
  const Floats up = hn::Mul(hn::Sub(counting(static_cast<float>(g.first_row + row)), splat(view.center_row)),
                            splat((line.z * line.y - line.w * line.x) / view.rows_per_pixel));
  return hn::Mul(hn::Sqrt(hn::MulAdd(up, up, splat(nx * nx + ny * ny))), splat(g.pixel_size));
}

/// The first and the last bin that have weight in a column.
std::pair<int, int> bins_near(const Landing& landing, const UprightView& view) {
  const float falls = landing.falls() + view.center, reach = landing.reach();
  return {std::max(static_cast<int>(std::ceil(falls - reach)), 0),
          std::min(static_cast<int>(std::floor(falls + reach)), landing.g.bins - 1)};
}

/// The first and the last column of a line that may have weight in some bins.
std::pair<int, int> columns_near(const UprightView& view, float y, int first_bin, int last_bin, const Lattice& g) {
  const Landing middle(&view.line.x, 0, y, g);
  const float first = static_cast<float>(first_bin) - view.center, last = static_cast<float>(last_bin) - view.center;
  const float reach = 1.01F * g.reach * std::max(middle.major(first), middle.major(last));
  float low = -g.x_middle, high = g.x_middle;
  // On the inner side of each outer ray, or within reach of it: slope · x + level ≥ 0.
  for (const auto& [s, side] : {std::pair{first, 1.0F}, {last, -1.0F}}) {
    const float slope = side * (view.line.x - s * view.line.z),
                level = side * (middle.along - s * middle.depth) + reach;
    if (slope > 0) low = std::max(low, -level / slope);
    if (slope < 0) high = std::min(high, -level / slope);
    if (slope == 0 && level < 0) return {0, -1};
  }
  if (low > high) return {0, -1};
  return {static_cast<int>(std::ceil(low + g.x_middle)), static_cast<int>(std::floor(high + g.x_middle))};
}

/// All rows of a block of bins. Each column that their rays pass is resampled onto the rows once, for all its bins.
template <bool kWeighs>
void project_bins(const RayPass& pass, int view_index, int first_bin) {
  const Lattice& g = pass.lattice;
  const UprightView& view = reinterpret_cast<const UprightView*>(pass.views)[view_index];
  const int bins = std::min(kBinBlock, g.bins - first_bin), last_bin = first_bin + bins - 1;
  Lines sums(int64_t{2} * bins, g.rows), column(2, g.slices), resampled(2, g.rows);
  std::fill_n(column[1], g.slices, 1.0F);
  for (int line = 0; line < g.height; ++line) {
    const float y = static_cast<float>(line) - g.y_middle;
    const auto [left, right] = columns_near(view, y, first_bin, last_bin, g);
    for (int x = left; x <= right; ++x) {
      const Landing landing(&view.line.x, static_cast<float>(x) - g.x_middle, y, g);
      auto [first, last] = bins_near(landing, view);
      first = std::max(first, first_bin), last = std::min(last, last_bin);
      const Resampling how{
          {g.first_slice, g.slices}, {g.first_row, g.rows},        view.center_row, landing.depth / view.rows_per_pixel,
          g.z_middle + view.height,  static_cast<float>(g.levels), g.steepness};
      const auto [from, to] = how.reached();
      if (first > last || from >= to) continue;
      std::copy_n(pass.image + (int64_t{line} * g.width + x) * g.slices, g.slices, column[0]);
      for (int kind = 0; kind <= (kWeighs ? 1 : 0); ++kind) {
        for (int row = from; row < to; row += kLanes) store(splat(0), resampled[kind] + row);
      }
      add_lines<kWeighs>(how, {from, to}, 1 / how.radius, {column[0], column[1]}, {resampled[0], resampled[1]});
      for (int bin = first; bin <= last; ++bin) {
        const Floats side = splat(landing.weight(static_cast<float>(bin) - view.center));
        for (int kind = 0; kind <= (kWeighs ? 1 : 0); ++kind) {
          const float* part = resampled[kind];
          float* sum = sums[kind * bins + bin - first_bin];
          for (int row = from; row < to; row += kLanes)
            store(hn::MulAdd(load(part + row), side, load(sum + row)), sum + row);
        }
      }
    }
  }
  for (int i = 0; i < bins; ++i) {
    for (int row = 0; row < g.rows; row += kLanes) {
      const Floats norm = norms_at(view, first_bin + i, row, g);
      finish_rays(pass, hn::Mul(load(sums[i] + row), norm), hn::Mul(load(sums[bins + i] + row), norm),
                  (int64_t{view_index} * g.bins + first_bin + i) * g.rows + row, g.rows - row);
    }
  }
}

/// A tile of columns. The bins that see a column are summed first, then resampled onto it.
template <bool kWeighs>
void backproject_columns(const PixelPass& pass, int top, int left) {
  const Lattice& g = pass.lattice;
  const int columns = std::min(kColumnTile, g.width - left), count = columns * std::min(kColumnTile, g.height - top);
  Lines sums(int64_t{2} * count, g.slices), blend(2, g.rows), staged(0, g.rows);
  std::vector<Landing> landings;
  std::vector<std::pair<int, int>> bins(count);
  for (int view_index = pass.first_view; view_index < pass.first_view + pass.view_count; ++view_index) {
    const UprightView& view = reinterpret_cast<const UprightView*>(pass.views)[view_index];
    const auto falling_of = [&](const Landing& landing) {
      const float rise = view.rows_per_pixel / landing.depth;
      return Resampling{{g.first_row, g.rows},
                        {g.first_slice, g.slices},
                        g.z_middle + view.height,
                        rise,
                        view.center_row,
                        static_cast<float>(g.levels) * std::abs(rise),
                        g.steepness};
    };
    int first_bin = g.bins, last_bin = -1, first_row = g.rows, end_row = 0;
    landings.clear();
    for (int i = 0; i < count; ++i) {
      const int column = left + i % columns, line = top + i / columns;
      landings.emplace_back(&view.line.x, static_cast<float>(column) - g.x_middle,
                            static_cast<float>(line) - g.y_middle, g);
      bins[i] = bins_near(landings[i], view);
      first_bin = std::min(first_bin, bins[i].first), last_bin = std::max(last_bin, bins[i].second);
    }
    for (const int corner : {0, columns - 1, count - columns, count - 1}) {
      const auto [from, to] = falling_of(landings[corner]).reversed().reached();
      first_row = std::min(first_row, from / kLanes * kLanes), end_row = std::max(end_row, to);
    }
    if (first_row >= end_row) continue;
    staged.hold(int64_t{2} * std::max(last_bin - first_bin + 1, 0));
    for (int bin = first_bin; bin <= last_bin; ++bin) {
      const float* values = pass.sinogram + (int64_t{view_index} * g.bins + bin) * g.rows;
      const int64_t line = int64_t{2} * (bin - first_bin);
      for (int row = first_row; row < end_row; row += kLanes) {
        const Floats norm =
            hn::IfThenElseZero(hn::FirstN(kFloats, std::min(kLanes, g.rows - row)), norms_at(view, bin, row, g));
        store(hn::Mul(load_some(values + row, g.rows - row), norm), staged[line] + row);
        if (kWeighs) store(norm, staged[line + 1] + row);
      }
    }
    for (int i = 0; i < count; ++i) {
      const auto [first, last] = bins[i];
      const Resampling how = falling_of(landings[i]);
      const std::pair<int, int> places = how.reached();
      if (first > last || places.first >= places.second) continue;
      for (int bin = first; bin <= last; ++bin) {
        const Floats side = splat(landings[i].weight(static_cast<float>(bin) - view.center));
        for (int kind = 0; kind <= (kWeighs ? 1 : 0); ++kind) {
          const float* values = staged[int64_t{2} * (bin - first_bin) + kind];
          float* sum = blend[kind];
          for (int row = first_row; row < end_row; row += kLanes)
            store(hn::MulAdd(load(values + row), side, bin == first ? splat(0) : load(sum + row)), sum + row);
        }
      }
      add_lines<kWeighs>(how, places, 1 / static_cast<float>(g.levels), {blend[0], blend[1]},
                         {sums[i], sums[count + i]});
    }
  }
  for (int i = 0; i < count; ++i) {
    finish_pixels(pass, sums[i], sums[count + i],
                  (int64_t{top + i / columns} * g.width + left + i % columns) * g.slices, g.slices);
  }
}

}  // namespace

void project_upright_loop(const RayPass& pass) {
  // Views vary fastest, since neighbouring views of one block of bins read nearly the same columns.
  const int64_t views = pass.view_count;
  parallel_for(ceil_div(pass.lattice.bins, kBinBlock) * views, 1, [&](int64_t piece, int64_t) {
    (pass.per_length ? project_bins<true> : project_bins<false>)(pass,
                                                                 pass.first_view + static_cast<int>(piece % views),
                                                                 static_cast<int>(piece / views) * kBinBlock);
  });
}

void backproject_upright_loop(const PixelPass& pass) {
  const int64_t across = ceil_div(pass.lattice.width, kColumnTile);
  parallel_for(ceil_div(pass.lattice.height, kColumnTile) * across, 1, [&](int64_t piece, int64_t) {
    (pass.rule.per_weight != 0 ? backproject_columns<true>
                               : backproject_columns<false>)(pass, static_cast<int>(piece / across) * kColumnTile,
                                                             static_cast<int>(piece % across) * kColumnTile);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(project_upright_loop);
HWY_EXPORT(backproject_upright_loop);

void tomo::project_upright_on_cpu(const RayPass& pass) { HWY_DYNAMIC_DISPATCH(project_upright_loop)(pass); }

void tomo::backproject_upright_on_cpu(const PixelPass& pass) { HWY_DYNAMIC_DISPATCH(backproject_upright_loop)(pass); }

}  // namespace voxelmill
#endif
