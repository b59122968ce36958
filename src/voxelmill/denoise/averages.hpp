#pragma once
// The coarser versions of an image that denoising draws on. All are float32, and pass over gaps.

#include "voxelmill/stream/step.hpp"

namespace voxelmill {

/// Values further than `limit` from `middle`, and NaN, are gaps.
struct MeasuredRange {
  float middle = 0;
  float limit = 3e38F;
};

/// first + factor · second, in place of `first`. With `skips_gaps`, only where `second` is finite.
void add_scaled(Queue& queue, const Array& first, const Array& second, float factor, bool skips_gaps);

/// The means of pairs along the last `rank` axes, two or three. An odd length ends with a single sample.
Array halved(Queue& queue, const Array& in, int rank, MeasuredRange range);
StagePtr halved(StagePtr input, int rank, MeasuredRange range);
/// The box of the halved image that lies under `box`.
Box halved(Box box, int rank);

enum class Enlarging {
  kSharp,   ///< Cubic convolution.
  kSmooth,  ///< A Gaussian of one coarse sample, which passes only what the coarse image holds without aliasing.
};
/// A halved array at its former `shape`.
Array enlarged(Queue& queue, Array in, const Shape& shape, int rank, Enlarging how, MeasuredRange range);

/// The frames along an axis in windows of about 256, and all of nearly one length.
class TimeWindows {
 public:
  TimeWindows(int axis, int64_t frames);

  double length() const { return static_cast<double>(frames_) / static_cast<double>(count_); }
  /// The mean of each window.
  StagePtr means(StagePtr input, MeasuredRange range) const;
  /// The windows that spread() makes a box of frames from.
  Box under(Box box) const;
  /// Interpolates linearly between the windows' middles.
  Array spread(Queue& queue, const Tile& windows, const Box& box) const;

 private:
  /// Where a frame lies, counted in windows.
  double place_of(int64_t frame) const;

  int axis_;
  int64_t frames_, count_;
};

}  // namespace voxelmill
