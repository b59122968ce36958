#pragma once

#include "voxelmill/align/stack/align.hpp"

namespace voxelmill {

/// A stack as the row of gray frames on which its motion is estimated: one for each position along the aligned axis,
/// taken from one channel or projected over all the other axes.
class Series {
 public:
  Series(const StagePtr& input, const AlignOptions& options);

  int64_t length() const { return length_; }
  /// The aligned axis of the input, or -1 if it is a single frame.
  int axis() const { return axis_; }
  const Shape& frame_shape() const { return frame_shape_; }
  /// Whether each frame of the input is itself a frame of the series.
  bool is_plain() const { return plain_; }
  Stage& stage() const { return *stage_; }
  /// Of making one frame.
  Cost cost() const;
  /// The stage must be prepared. The frame is contiguous and of a native type.
  Array frame(Queue& queue, int64_t index) const;

 private:
  Box planes_of(int64_t index) const;

  StagePtr stage_;  // Gray, with the aligned axis first and rows and columns last.
  int axis_ = -1;
  int channel_axis_ = -1;
  int64_t length_ = 1;
  int64_t channel_ = 0;
  Projection projection_;
  Shape frame_shape_;
  bool plain_ = true;
};

}  // namespace voxelmill
