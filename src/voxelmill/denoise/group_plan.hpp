#pragma once
// What the vector loops and the kernel of groups.hpp are told.

#include "voxelmill/denoise/groups.hpp"

namespace voxelmill {

inline constexpr int kGroupMembers = 16, kBlockValues = 64;
/// A removed value is bounded and scaled so that the sum over all the blocks that can cover a pixel fits 31 bits.
inline constexpr float kLargestRemoved = 16, kWeightScale = 32768;

/// Along z, y and x. As in groups_match.kernel.
struct GroupGrid {
  std::array<int32_t, 3> size;
  /// Reference i of `count` starts at first + i · step, moved inside the array.
  std::array<int32_t, 3> first, count;
  /// The first place that is searched, counted from the reference.
  int32_t search_from;
  int32_t keeps_mean;
};

struct GroupPlan {
  BlockShape shape;
  GroupGrid grid;
  /// What each coefficient's square is compared with, and then the weight of each of a block's values.
  std::vector<float> tables;
};

/// Adds the groups of the references in `references`, a box of the grid of one (z, y, x) array, to sums of that array.
/// `pilot` may be null. Several threads may add to the same sums.
void filter_groups_on_cpu(const GroupPlan& plan, const Box& references, const float* noisy, const float* pilot,
                          int32_t* removed, int32_t* weights, std::mutex& sums_mutex);

}  // namespace voxelmill
