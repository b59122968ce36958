#pragma once

#include "voxelmill/transform/warp.hpp"

namespace voxelmill {

struct WarpJob {
  Array in;  ///< Frames; or for the spline, their coefficients with a margin.
  Array out;
  Matrix matrix;
  Sampling sampling;
  int64_t height;  ///< Of an input frame, without the margin.
  int64_t width;
};

/// Rows [top, bottom) of one frame of the result.
void warp_rows(const WarpJob& job, int64_t frame, int64_t top, int64_t bottom);

}  // namespace voxelmill
