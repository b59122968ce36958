#pragma once

#include <optional>

#include "voxelmill/core/array.hpp"
#include "voxelmill/core/samples.hpp"

namespace voxelmill {

/// A copy between two strided arrays, with axes of length 1 dropped and neighbouring axes merged where both allow.
/// It has at least one axis.
struct CopyPlan {
  Shape shape;
  Shape from_strides;
  Shape to_strides;

  /// Throws unless the arrays have the same shape and type.
  CopyPlan(const Array& from, const Array& to);
};

/// A copy that parts the colour samples of each of its frames into planes, or joins them.
struct SampleCopy {
  bool splits;
  SampleRun run;
  int64_t frames = 1, from_frame_bytes = 0, to_frame_bytes = 0;

  /// None for any other copy.
  static std::optional<SampleCopy> of(const CopyPlan& plan, int element_bytes);
};

/// Copies between host arrays of the same shape and type that do not overlap, on several threads.
void copy_on_host(const Array& from, const Array& to);
/// A host array itself if it is contiguous, or else a contiguous copy.
Array contiguous_on_host(const Array& array);

}  // namespace voxelmill
