#include <cmath>
#include <vector>

#include "voxelmill/align/elastic/cell_sums.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/align/elastic/cell_sums_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

using namespace elastic;

/// Adds the first `count` pixels of a vector, or all.
template <int kDimensions>
HWY_INLINE void add_pixels(const float* reference, const float* moving, const int64_t* strides, int count,
                           Floats* sums) {
  const auto read = [count](const float* from) { return load_some(from, count); };
  const Floats half = splat(0.5F);
  Floats t = read(reference), m = read(moving), g[kDimensions], h[kDimensions], all = hn::Add(t, m);
  HWY_UNROLL(3)
  for (int a = 0; a < kDimensions; ++a) {
    g[a] = hn::Mul(half, hn::Sub(read(reference + strides[a]), read(reference - strides[a])));
    h[a] = hn::Mul(half, hn::Sub(read(moving + strides[a]), read(moving - strides[a])));
    all = hn::Add(all, hn::Add(g[a], h[a]));
  }
  const auto is_usable = hn::Lt(hn::Abs(all), splat(INFINITY));
  const auto add = [&](int sum, Floats one, Floats other) { sums[sum] = hn::MulAdd(one, other, sums[sum]); };
  const Floats one = hn::IfThenElseZero(is_usable, splat(1));
  t = hn::IfThenElseZero(is_usable, t);
  m = hn::IfThenElseZero(is_usable, m);
  HWY_UNROLL(3)
  for (int a = 0; a < kDimensions; ++a) {
    g[a] = hn::IfThenElseZero(is_usable, g[a]);
    h[a] = hn::IfThenElseZero(is_usable, h[a]);
  }
  add(SUM_ONE, one, one);
  add(SUM_M, m, one);
  add(SUM_T, t, one);
  add(SUM_MM, m, m);
  add(SUM_MT, m, t);
  add(SUM_TT, t, t);
  HWY_UNROLL(3)
  for (int a = 0; a < kDimensions; ++a) {
    add(SUM_MOVING_DETAIL, h[a], h[a]);
    add(SUM_G + a, g[a], one);
    add(SUM_GM(kDimensions) + a, g[a], m);
    add(SUM_GT(kDimensions) + a, g[a], t);
    HWY_UNROLL(3)
    for (int b = 0; b < kDimensions; ++b) {
      if (b >= a) add(SUM_GG(kDimensions) + PAIR(a, b, kDimensions), g[a], g[b]);
      add(SUM_CROSS(kDimensions) + PAIR(a, b, kDimensions), a == b ? g[a] : hn::Mul(half, g[a]), h[b]);
    }
  }
}

/// Sums down each column of the cells, and then across.
template <int kDimensions>
void sum_cell_row_in(const float* reference, const float* moving, const NodeGrid& grid, const CellPlan& plan,
                     int node_y, int node_z, float* out) {
  constexpr int kSums = SUM_COUNT(kDimensions);
  const int64_t strides[] = {1, plan.size[0], int64_t{plan.size[0]} * plan.size[1]}, pitch = plan.size[0] + kLanes;
  const auto first = [&](int axis, int node) {
    return axis < kDimensions ? first_in_cell(grid, plan, axis, node) : node;
  };
  const int left = first(0, 0), right = first(0, grid.size[0]), top = first(1, node_y), bottom = first(1, node_y + 1);
  const int front = first(2, node_z), back = first(2, node_z + 1);
  const Array scratch = Array::empty(DType::kF32, {kSums * pitch});
  float* columns = scratch.data<float>();
  for (int start = left; start < right; start += kLanes) {
    // The last vector steps back to be a whole one, if there is room.
    const int x = std::max(std::min(start, right - kLanes), left);
    Floats sums[kSums];
    HWY_UNROLL(28)
    for (int s = 0; s < kSums; ++s) sums[s] = splat(0);
    for (int z = front; z < back; ++z) {
      for (int64_t at = z * strides[2] + top * strides[1] + x, y = top; y < bottom; ++y, at += strides[1]) {
        right - x >= kLanes ? add_pixels<kDimensions>(reference + at, moving + at, strides, kLanes, sums)
                            : add_pixels<kDimensions>(reference + at, moving + at, strides, right - x, sums);
      }
    }
    HWY_UNROLL(28)
    for (int s = 0; s < kSums; ++s) store(sums[s], columns + s * pitch + x);
  }
  for (int node = 0, from = left; node < grid.size[0]; ++node) {
    const int to = first(0, node + 1);
    for (int s = 0; s < kSums; ++s) {
      const float* values = columns + s * pitch;
      float sum = 0;
      if (to - from > 2) {
        Floats lanes = splat(0);
        for (int x = from; x < to; x += kLanes)
          lanes = hn::Add(lanes, hn::IfThenElseZero(hn::FirstN(kFloats, to - x), load(values + x)));
        sum = sum_lanes(lanes);
      } else {
        for (int x = from; x < to; ++x) sum += values[x];
      }
      out[int64_t{s} * grid.count + node] = sum;
    }
    from = to;
  }
}

void sum_cell_row_loop(const float* reference, const float* moving, const NodeGrid& grid, const CellPlan& plan,
                       int node_y, int node_z, float* sums) {
  (grid.dimensions == 3 ? sum_cell_row_in<3> : sum_cell_row_in<2>)(reference, moving, grid, plan, node_y, node_z, sums);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(sum_cell_row_loop);

void elastic::sum_cell_row(const float* reference, const float* moving, const NodeGrid& grid, const CellPlan& plan,
                           int node_y, int node_z, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_cell_row_loop)(reference, moving, grid, plan, node_y, node_z, sums);
}

}  // namespace voxelmill
#endif
