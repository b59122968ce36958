#pragma once
// One pass of collaborative filtering (Dabov et al. 2007; Maggioni et al. 2013), on values whose noise has variance 1.
//
// Reference blocks of 64 values lie on a grid. Each is grouped with the 15 nearby blocks that are most like it. A group
// is transformed by cosines within its blocks and by Haar's transform across them, shrunk, and transformed back. What
// was taken out is summed in integers, so the result does not depend on the order of the groups.

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

enum class BlockShape {
  /// 8×8, every 4 pixels, sought among 24×24 places. Each 3×3 of those gives one block at most, since blocks that
  /// overlap almost wholly share their noise.
  kSquare,
  /// 4×4×4, every 3 voxels, sought among 8×8×8 places.
  kCube,
};

/// How far from a value the inputs lie that its result depends on.
constexpr int64_t reach_of_pass(BlockShape shape) { return shape == BlockShape::kSquare ? 30 : 10; }

struct GroupPass {
  BlockShape shape;
  /// Where the array starts in the whole image, along z, y and x. The grid of references is the image's.
  std::array<int64_t, 3> origin;
  /// Of each coefficient of a block.
  std::vector<double> variances;
  /// False if values are already free of their local mean, so that a group's may be noise.
  bool keeps_mean;
  /// Without a pilot, coefficients under this many standard deviations are zeroed. With one, they are multiplied by
  /// p² / (p² + this · variance), where p is the pilot's.
  double shrinkage;
};

/// int32 arrays: the filtered value is the noisy one less removed / weights.
struct GroupSums {
  Array removed, weights;
};

/// `noisy` and `pilot` are finite, float32 and (n, z, y, x), with at least a block along each axis. Blocks are matched
/// on the pilot, or on `noisy` if it is none.
GroupSums filter_groups(Queue& queue, const Array& noisy, const Array& pilot, const GroupPass& pass);

}  // namespace voxelmill
