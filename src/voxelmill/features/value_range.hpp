#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// Two floats on the queue's device, low then high, that span nearly all finite values of a frame of a native type.
///
/// 256 groups each draw 64 scattered pixels; high is the eighth largest of their maxima, and low likewise. If those are
/// equal, the extremes serve; if all values are equal, high is above low all the same.
/// With kernels it also takes frames (n, y, x), and gives two for each.
Array robust_range(Queue& queue, const Array& frame);

}  // namespace voxelmill
