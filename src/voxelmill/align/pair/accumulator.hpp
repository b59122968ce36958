#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// The mean or an extreme of float32 frames on one queue, at each pixel over those that are finite there.
class Accumulator {
 public:
  /// kDifference and kRatio average each frame less, or over, a second one.
  enum class Kind { kMean, kMaximum, kDifference, kRatio, kMinimum };

  Accumulator(Queue& queue, const Shape& shape, Kind kind);
  void add(const Array& frame, const Array& second = {});
  /// NaN where no frame was finite.
  const Array& result() const { return result_; }

 private:
  Queue& queue_;
  Kind kind_;
  Array result_;
  Array counts_;
};

}  // namespace voxelmill
