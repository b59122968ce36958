#include <algorithm>
#include <cmath>

#include "voxelmill/denoise/group_plan.hpp"
#include "voxelmill/denoise/noise_model.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/denoise/groups_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/denoise/groups_match-inl.hpp"
#include "voxelmill/device/cpu/transpose-inl.hpp"
#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

struct alignas(64) Group {
  float blocks[kGroupMembers][kBlockValues];
};

/// Haar's transform across the blocks, in place: the mean ends in block 0. Each butterfly is its own inverse.
template <bool kInverse>
void transform_members(Group& group) {
  const Floats root_half = splat(0.70710678F);
  for (int i = 0; i < kBlockValues; i += kLanes) {
    Floats values[kGroupMembers];
    HWY_UNROLL(16)
    for (int m = 0; m < kGroupMembers; ++m) values[m] = load(group.blocks[m] + i);
    HWY_UNROLL(4)
    for (int level = 0; level < 4; ++level) {
      const int span = kInverse ? 8 >> level : 1 << level;
      HWY_UNROLL(8)
      for (int m = 0; m < kGroupMembers; m += 2 * span) {
        const Floats first = values[m], second = values[m + span];
        values[m] = hn::Mul(hn::Add(first, second), root_half);
        values[m + span] = hn::Mul(hn::Sub(first, second), root_half);
      }
    }
    HWY_UNROLL(16)
    for (int m = 0; m < kGroupMembers; ++m) store(values[m], group.blocks[m] + i);
  }
}

/// The cosine transform of a line whose values lie kStride apart. Even coefficients see only the sums of mirrored
/// values, and odd ones the differences.
template <int kSide, int kStride, bool kInverse>
HWY_INLINE void transform_line(Floats* line, const float* basis) {
  constexpr int kHalf = kSide / 2;
  Floats halves[2][kHalf];
  HWY_UNROLL(4)
  for (int i = 0; i < kHalf; ++i) {
    const Floats near = line[i * kStride], far = line[(kSide - 1 - i) * kStride];
    halves[0][i] = kInverse ? splat(0) : hn::Add(near, far);
    halves[1][i] = kInverse ? splat(0) : hn::Sub(near, far);
  }
  HWY_UNROLL(8)
  for (int k = 0; k < kSide; ++k) {
    Floats coefficient = kInverse ? line[k * kStride] : splat(0);
    HWY_UNROLL(4)
    for (int i = 0; i < kHalf; ++i) {
      const Floats weight = splat(basis[k * kSide + i]);
      if (kInverse) halves[k % 2][i] = hn::MulAdd(weight, coefficient, halves[k % 2][i]);
      if (!kInverse) coefficient = hn::MulAdd(weight, halves[k % 2][i], coefficient);
    }
    if (!kInverse) line[k * kStride] = coefficient;
  }
  if (!kInverse) return;
  HWY_UNROLL(4)
  for (int i = 0; i < kHalf; ++i) {
    line[i * kStride] = hn::Add(halves[0][i], halves[1][i]);
    line[(kSide - 1 - i) * kStride] = hn::Sub(halves[0][i], halves[1][i]);
  }
}

/// Transforms kLanes blocks at once, along the axis of kStride and the slower ones.
template <int kSide, bool kInverse, int kStride = 1>
HWY_INLINE void transform_blocks(Floats (&values)[kBlockValues], const float* basis) {
  for (int line = 0; line < kBlockValues / kSide; ++line) {
    transform_line<kSide, kStride, kInverse>(values + line / kStride * kStride * kSide + line % kStride, basis);
  }
  if constexpr (kStride * kSide < kBlockValues) transform_blocks<kSide, kInverse, kStride * kSide>(values, basis);
}

/// The coefficients of kLanes blocks of a group, with a lane for each block.
template <int kSide>
void coefficients_of(const Group& group, int first, const float* basis, Floats (&values)[kBlockValues]) {
  for (int i = 0; i < kBlockValues; i += 4) {
    load_columns(group.blocks[first] + i, kBlockValues, reinterpret_cast<Floats(&)[4]>(values[i]));
  }
  transform_blocks<kSide, false>(values, basis);
}

/// Replaces a group by what shrinking takes out of it. `pilot` may be null.
template <int kSide>
void keep_removed(Group& group, Group* pilot, const GroupPlan& plan, const float* basis) {
  transform_members<false>(group);
  if (pilot != nullptr) transform_members<false>(*pilot);
  for (int first = 0; first < kGroupMembers; first += kLanes) {
    Floats values[kBlockValues], guides[kBlockValues];
    coefficients_of<kSide>(group, first, basis, values);
    if (pilot != nullptr) coefficients_of<kSide>(*pilot, first, basis, guides);
    for (int i = 0; i < kBlockValues; ++i) {
      const Floats level = splat(plan.tables[i]);
      values[i] = pilot != nullptr ? hn::Div(hn::Mul(values[i], level), hn::MulAdd(guides[i], guides[i], level))
                                   : hn::IfThenZeroElse(hn::Gt(hn::Mul(values[i], values[i]), level), values[i]);
    }
    if (first == 0 && plan.grid.keeps_mean != 0) values[0] = hn::IfThenZeroElse(hn::FirstN(kFloats, 1), values[0]);
    transform_blocks<kSide, true>(values, basis);
    for (int i = 0; i < kBlockValues; i += 4) {
      store_columns(reinterpret_cast<Floats(&)[4]>(values[i]), group.blocks[first] + i, kBlockValues);
    }
  }
  transform_members<true>(group);
}

template <int kSide>
void gather_group(const Neighbourhood& area, const float* values, const Members& members, Group& group) {
  for (int m = 0; m < kGroupMembers; ++m) {
    HWY_UNROLL(16)
    for (int row = 0; row < kBlockValues / kSide; ++row) {
      std::memcpy(group.blocks[m] + row * kSide, values + members[m] + area.row_offset<kSide>(row),
                  kSide * sizeof(float));
    }
  }
}

template <int kSide>
void scatter_group(const Neighbourhood& area, const Group& group, const Members& members, const float* window,
                   int32_t* removed, int32_t* weights) {
  const hn::CappedTag<int32_t, kSide> run;
  alignas(64) int32_t scaled[kBlockValues], whole_window[kBlockValues];
  for (int i = 0; i < kBlockValues; i += kLanes) hn::Store(hn::NearestInt(load(window + i)), kInts, whole_window + i);
  for (int m = 0; m < kGroupMembers; ++m) {
    for (int i = 0; i < kBlockValues; i += kLanes) {
      const Floats bounded = hn::Clamp(load(group.blocks[m] + i), splat(-kLargestRemoved), splat(kLargestRemoved));
      hn::Store(hn::NearestInt(hn::Mul(bounded, load(window + i))), kInts, scaled + i);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kBlockValues; i += static_cast<int>(hn::MaxLanes(run))) {
      const int at = members[m] + area.row_offset<kSide>(i / kSide) + i % kSide;
      hn::StoreU(hn::Add(hn::LoadU(run, removed + at), hn::Load(run, scaled + i)), run, removed + at);
      hn::StoreU(hn::Add(hn::LoadU(run, weights + at), hn::Load(run, whole_window + i)), run, weights + at);
    }
  }
}

template <int kSide>
void filter_groups_of(const GroupPlan& plan, const Box& references, const float* noisy, const float* pilot,
                      int32_t* removed, int32_t* weights, std::mutex& sums_mutex) {
  float basis[kSide * kSide];
  for (int i = 0; i < kSide * kSide; ++i) basis[i] = static_cast<float>(cosine_basis(kSide, i / kSide, i % kSide));
  const Neighbourhood area = Neighbourhood::around<kSide>(plan.grid, references);
  std::vector<float> near_noisy(area.count()), near_pilot(pilot != nullptr ? area.count() : 0);
  std::vector<int32_t> near_removed(area.count()), near_weights(area.count());
  area.for_each_row(plan.grid, [&](int64_t in_array, int here, int length) {
    std::copy_n(noisy + in_array, length, near_noisy.data() + here);
    if (pilot != nullptr) std::copy_n(pilot + in_array, length, near_pilot.data() + here);
  });

  Group group, pilot_group;
  for (int64_t z = references.start[0]; z < references.end(0); ++z) {
    for (int64_t y = references.start[1]; y < references.end(1); ++y) {
      for (int64_t x = references.start[2]; x < references.end(2); ++x) {
        const float* guide = pilot != nullptr ? near_pilot.data() : near_noisy.data();
        const Members members =
            match_blocks<kSide>(plan.grid, area, guide, reference_place<kSide>(plan.grid, {z, y, x}));
        gather_group<kSide>(area, near_noisy.data(), members, group);
        if (pilot != nullptr) gather_group<kSide>(area, guide, members, pilot_group);
        keep_removed<kSide>(group, pilot != nullptr ? &pilot_group : nullptr, plan, basis);
        scatter_group<kSide>(area, group, members, plan.tables.data() + kBlockValues, near_removed.data(),
                             near_weights.data());
      }
    }
  }

  const std::lock_guard lock(sums_mutex);
  area.for_each_row(plan.grid, [&](int64_t in_array, int here, int length) {
    for (int i = 0; i < length; ++i) {
      removed[in_array + i] += near_removed[here + i];
      weights[in_array + i] += near_weights[here + i];
    }
  });
}

void filter_groups_loop(const GroupPlan& plan, const Box& references, const float* noisy, const float* pilot,
                        int32_t* removed, int32_t* weights, std::mutex& sums_mutex) {
  const auto filter = plan.shape == BlockShape::kCube ? filter_groups_of<4> : filter_groups_of<8>;
  filter(plan, references, noisy, pilot, removed, weights, sums_mutex);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(filter_groups_loop);

void filter_groups_on_cpu(const GroupPlan& plan, const Box& references, const float* noisy, const float* pilot,
                          int32_t* removed, int32_t* weights, std::mutex& sums_mutex) {
  HWY_DYNAMIC_DISPATCH(filter_groups_loop)(plan, references, noisy, pilot, removed, weights, sums_mutex);
}

}  // namespace voxelmill
#endif
