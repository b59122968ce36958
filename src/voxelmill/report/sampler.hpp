#pragma once
// Keeps a few of an image's elements while its tiles go by, so that pictures cost no second pass.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// `count` indices of [first, first + length), evenly spread; all of them if there are no more.
Shape spread_indices(int64_t first, int64_t length, int64_t count);

/// The elements at every combination of some indices along each axis.
class Sampler {
 public:
  /// Each list of `indices` rises. One may be empty only if its axis is.
  Sampler(Layout layout, std::vector<Shape> indices);

  /// Takes what it wants of a host array that holds `box`. Safe from several threads, for boxes that do not overlap.
  void add(const Box& box, const Array& tile) const;
  /// Computes, tile by tile, the part of a stage in which the samples lie.
  void read(const StagePtr& stage, const Execution& execution) const;
  /// The smallest box that holds the samples.
  Box bounds() const;

  /// As float32. A complex number gives its size, and an invalid pixel NaN.
  Array values() const;

 private:
  Layout layout_;
  std::vector<Shape> indices_;
  Array kept_;
};

}  // namespace voxelmill
