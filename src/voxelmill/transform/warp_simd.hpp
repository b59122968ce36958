#pragma once

#include "voxelmill/transform/warp.hpp"

namespace voxelmill {

/// A fifth kind, for a second pass over a cubic's result: linear where the 4x4 taps are all few counts, and else no
/// change. Keys's cubic of an unsigned type does that by itself.
constexpr auto kFewCountsAlone = static_cast<Interpolation>(4);
/// The same, and also where the least tap is under kSparseShare of the greatest. See Sampling::keeps_light.
constexpr auto kSparseAlone = static_cast<Interpolation>(5);
constexpr float kSparseShare = 1.0F / 32;
constexpr bool is_second_pass(Interpolation kind) { return kind == kFewCountsAlone || kind == kSparseAlone; }

struct FrameWarp {
  Array in;  ///< Frames; or for the spline, their coefficients with a margin.
  Array out;
  Matrix matrix;
  Sampling sampling;
  int64_t height;  ///< Of an input frame, without the margin.
  int64_t width;
  int64_t place = 0;  ///< Of the first result; see stream/rounding.hpp.
};

/// Rows [top, bottom) of one frame of the result.
void warp_rows(const FrameWarp& job, int64_t frame, int64_t top, int64_t bottom);

}  // namespace voxelmill
