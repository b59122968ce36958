#include "voxelmill/features/match_simd.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/features/match_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

constexpr int kRowsAtOnce = 6;

/// Six rows against two vectors of columns. For L2 a score is the squared distance less the row's squared length.
template <bool kL1>
HWY_INLINE void score_block(const float (*rows)[128], const float* columns, int64_t first, int64_t count,
                            Nearest* nearest) {
  Floats sums[kRowsAtOnce][2];
  HWY_UNROLL(6)
  for (auto& pair : sums) {
    pair[0] = kL1 ? splat(0) : load(columns + 128 * 32);
    pair[1] = kL1 ? splat(0) : load(columns + 128 * 32 + kLanes);
  }
  for (int k = 0; k < 128; ++k) {
    const Floats left = load(columns + 32 * k), right = load(columns + 32 * k + kLanes);
    HWY_UNROLL(6)
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Floats value = splat(rows[r][k]);
      sums[r][0] = kL1 ? hn::Add(sums[r][0], hn::AbsDiff(value, left)) : hn::MulAdd(value, left, sums[r][0]);
      sums[r][1] = kL1 ? hn::Add(sums[r][1], hn::AbsDiff(value, right)) : hn::MulAdd(value, right, sums[r][1]);
    }
  }
  HWY_UNROLL(6)
  for (int r = 0; r < kRowsAtOnce; ++r) {
    Nearest& n = nearest[r];
    if (hn::AllFalse(kFloats, hn::Lt(hn::Min(sums[r][0], sums[r][1]), splat(static_cast<float>(n.second))))) continue;
    float scores[2 * kLanes];
    store(sums[r][0], scores);
    store(sums[r][1], scores + kLanes);
    for (int lane = 0; lane < std::min<int64_t>(2 * kLanes, count - first); ++lane) {
      const auto score = static_cast<int64_t>(scores[lane]);
      n.second = std::min(n.second, std::max(n.best, score));
      if (score < n.best) n = {score, n.second, static_cast<int>(first + lane)};
    }
  }
}

void find_nearest_loop(const Keypoint* keypoints, int count, const Array& columns, int64_t column_count, bool l1,
                       Nearest* nearest) {
  float rows[kNearestRows][128] = {};
  for (int r = 0; r < count; ++r) {
    for (int k = 0; k < 128; ++k) rows[r][k] = static_cast<float>(keypoints[r].desc[k] * (l1 ? 1 : -2));
  }
  for (int64_t first = 0; first < column_count; first += 2 * kLanes) {
    const float* block = columns.data<float>() + first / 32 * 129 * 32 + first % 32;
    for (int r = 0; r < count; r += kRowsAtOnce) {
      l1 ? score_block<true>(rows + r, block, first, column_count, nearest + r)
         : score_block<false>(rows + r, block, first, column_count, nearest + r);
    }
  }
  for (int r = 0; r < count && !l1; ++r) {
    for (const int value : keypoints[r].desc) {
      nearest[r].best += value * value;
      nearest[r].second += value * value;
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(find_nearest_loop);

Array descriptors_by_column(const Keypoints& keypoints) {
  Array columns = Array::zeros(DType::kF32, {ceil_div(keypoints.size(), 32), 129, 32});
  for (int64_t i = 0; i < keypoints.size(); ++i) {
    float* column = columns.data<float>() + i / 32 * 129 * 32 + i % 32;
    int length = 0;
    for (int k = 0; k < 128; ++k) {
      column[32 * k] = keypoints[i].desc[k];
      length += keypoints[i].desc[k] * keypoints[i].desc[k];
    }
    column[32 * 128] = static_cast<float>(length);
  }
  return columns;
}

void find_nearest(const Keypoint* rows, int count, const Array& columns, int64_t column_count, bool l1,
                  Nearest* nearest) {
  HWY_DYNAMIC_DISPATCH(find_nearest_loop)(rows, count, columns, column_count, l1, nearest);
}

}  // namespace voxelmill
#endif
