#pragma once

#include <limits>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// What values an array holds.
struct ValueExtent {
  /// Of the finite ones. If there is none, `low` is above `high`.
  double low = std::numeric_limits<double>::infinity(), high = -std::numeric_limits<double>::infinity();
  bool has_non_finite = false;

  void include(const ValueExtent& other);
};

/// For a contiguous array of a real type on the queue's device. Waits for it.
ValueExtent extent_of(Queue& queue, const Array& array);

}  // namespace voxelmill
