#pragma once
// Choosing positions along one axis. It is exact for every type.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

struct Selection {
  /// Position i of the result is position indices[i] of the input, or `fill` where that is -1.
  Shape indices;
  double fill = 0;
  /// Where the result's samples lie, if the indices are not evenly spaced.
  std::optional<AxisMap> map;
  /// The input is asked for at most this many positions at a time, which bounds the memory of the steps before.
  int64_t batch = INT64_MAX;
};

/// Frames that are passed over are never computed.
StagePtr select_along(StagePtr input, int axis, Selection selection);
/// The same for an array on the queue's device, into another.
void select_along(Queue& queue, const Array& in, const Array& out, int axis, const Shape& indices, double fill = 0);

}  // namespace voxelmill
