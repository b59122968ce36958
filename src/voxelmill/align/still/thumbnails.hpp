#pragma once

#include "voxelmill/align/stack/target.hpp"

namespace voxelmill {

/// Small copies of a sample of frames, on the host and of equal brightness, and what varies between them.
class Thumbnails {
 public:
  Thumbnails(const Frames& frames, std::vector<int64_t> indices);

  const std::vector<int64_t>& indices() const { return indices_; }
  /// Float32, as (frame, y, x).
  const Array& pixels() const { return pixels_; }
  /// From a thumbnail's pixels to the frame's.
  const Matrix& to_frame() const { return to_frame_; }

  /// Float32 maps of the thumbnails after a blur. All but the mean are averaged over a few pixels.
  struct Variation {
    Array mean;
    Array slope;     ///< The squared gradient of the mean.
    Array variance;  ///< Between frames.
    Array noise;     ///< What the variance would be if it were all white noise.
    double count;    ///< Of frames.

    /// The mean variance beyond noise, or 0 if chance could give as much.
    double excess() const;
  };
  Variation as_recorded(double sigma) const;
  /// After the frames are brought onto the reference. Those that were not found are left out.
  Variation as_aligned(const Findings& findings, double sigma) const;

  /// Whether what is left of the frames, once the aligned scene is taken off them, has detail that stands still.
  bool leaves_still_detail(const Findings& findings) const;

 private:
  /// The thumbnails that were found, each with its transform in their own pixels.
  std::vector<Placed> placed(const Findings& findings) const;

  std::vector<int64_t> indices_;
  Array pixels_;
  Matrix to_frame_;
};

}  // namespace voxelmill
