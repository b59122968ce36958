#include <algorithm>
#include <cmath>

#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/features/sift_search.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/features/sift_search_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void scale_to_unit_loop(float* values, int64_t count, float low, float high) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats value = load_some(values + i, count - i);
    const Floats scaled =
        hn::Clamp(hn::Mul(hn::Sub(value, splat(low)), splat(1 / (high - low))), splat(-1000), splat(1000));
    store_some(hn::IfThenElse(hn::IsFinite(value), scaled, splat(0.5F)), values + i, count - i);
  }
}

HWY_INLINE Floats quarter_way(Floats from, Floats to) { return hn::MulAdd(hn::Sub(to, from), splat(0.25F), from); }

void double_row_loop(const float* row, const float* other, int64_t width, float* out) {
  std::vector<float> padded(width + 2 + kLanes);
  float* line = padded.data() + 1;
  for (int64_t x = 0; x < width; x += kLanes)
    store(quarter_way(load_some(row + x, width - x), load_some(other + x, width - x)), line + x);
  line[-1] = line[0];
  line[width] = line[width - 1];
  for (int64_t x = 0; x < width; x += kLanes) {
    const Floats centre = load(line + x);
    float last[2 * kLanes];
    const bool whole = x + kLanes <= width;
    hn::StoreInterleaved2(quarter_way(centre, load(line + x - 1)), quarter_way(centre, load(line + x + 1)), kFloats,
                          whole ? out + 2 * x : last);
    if (!whole) std::copy_n(last, 2 * (width - x), out + 2 * x);
  }
}

/// `rows` is 3 levels by 3 rows of differences. Of equal neighbours, only the last counts.
bool is_peak(const float* const* rows, int x) {
  const float sign = rows[4][x] > 0 ? 1.0F : -1.0F, size = sign * rows[4][x];
  for (int n = 0; n < 27; ++n) {
    const float other = sign * rows[n / 3][x + n % 3 - 1];
    if (n <= 13 ? size < other : size <= other) return false;
  }
  return true;
}

void search_rows_loop(const float* levels, const ScaleSpace& space, int octave, int first, int end,
                      std::vector<Extremum>& found) {
  const int width = space.octaves.width[octave], count = space.scales + 2;
  const int64_t plane = int64_t{space.octaves.height[octave]} * width,
                pitch = round_up(width, kMostLanes) + 3 * kMostLanes;
  const Array ring = Array::zeros(DType::kF32, {count, 3, pitch});
  const auto slot = [&](int level, int y) { return ring.data<float>() + (3 * level + y % 3) * pitch + kMostLanes; };
  const Floats least = splat(0.5F * space.threshold);
  for (int y = first - 2; y < end; ++y) {
    for (int level = 0; level < count; ++level) {
      const float* row = levels + level * plane + int64_t{y + 1} * width;
      float* difference = slot(level, y + 1);
      for (int x = 0; x < width; x += kLanes)
        store(hn::Sub(load_some(row + plane + x, width - x), load_some(row + x, width - x)), difference + x);
    }
    for (int level = 1; level <= space.scales && y >= first; ++level) {
      const float* rows[9];
      for (int k = 0; k < 9; ++k) rows[k] = slot(level + k / 3 - 1, y + k % 3 - 1);
      for (int x = 0; x < width - kSiftBorder; x += kLanes) {
        // The six nearest neighbours rule out nearly everything.
        const Floats centre = load(rows[4] + x), left = load(rows[4] + x - 1), right = load(rows[4] + x + 1);
        const Floats up = load(rows[3] + x), down = load(rows[5] + x), finer = load(rows[1] + x),
                     coarser = load(rows[7] + x);
        const Floats high =
            hn::Max(hn::Max(hn::Max(left, right), hn::Max(up, down)), hn::Max(hn::Max(finer, coarser), least));
        const Floats low =
            hn::Min(hn::Min(hn::Min(left, right), hn::Min(up, down)), hn::Min(hn::Min(finer, coarser), hn::Neg(least)));
        uint64_t lanes = 0;
        hn::StoreMaskBits(kFloats, hn::Or(hn::Ge(centre, high), hn::Le(centre, low)),
                          reinterpret_cast<uint8_t*>(&lanes));
        for (; lanes != 0; lanes &= lanes - 1) {
          const int column = x + __builtin_ctzll(lanes);
          if (column >= kSiftBorder && column < width - kSiftBorder && is_peak(rows, column)) {
            found.push_back({.octave = octave, .level = level, .row = y, .column = column});
          }
        }
      }
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(scale_to_unit_loop);
HWY_EXPORT(double_row_loop);
HWY_EXPORT(search_rows_loop);

void scale_to_unit(float* values, int64_t count, float low, float high) {
  HWY_DYNAMIC_DISPATCH(scale_to_unit_loop)(values, count, low, high);
}

void double_row(const float* row, const float* other, int64_t width, float* out) {
  HWY_DYNAMIC_DISPATCH(double_row_loop)(row, other, width, out);
}

std::vector<Extremum> search_rows(const float* levels, const ScaleSpace& space, int octave, int first, int end) {
  std::vector<Extremum> found;
  HWY_DYNAMIC_DISPATCH(search_rows_loop)(levels, space, octave, first, end, found);
  return found;
}

}  // namespace voxelmill
#endif
