#pragma once
// Frames made fit for estimating motion. Throughout, NaN marks a pixel that must not be used.

#include <vector>

#include "voxelmill/core/image.hpp"
#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

class Queue;

/// A detector's flat, dark and mask on one device, as (raw - offset) · gain.
class Correction {
 public:
  Correction() = default;
  /// Any of the three may be none; a stack of flats or darks is averaged. A pixel is unusable where the mask is 0 or
  /// the flat is no brighter than the dark.
  Correction(Queue& queue, const Shape& shape, const LazyImage& flat, const LazyImage& dark, const Image& mask);

  /// Undoes a float32 pattern on the queue's device, by dividing or by subtracting.
  Correction(Queue& queue, const Array& pattern, bool is_gain);

  /// False if it changes nothing.
  explicit operator bool() const { return static_cast<bool>(gain_); }
  /// A frame of a native type, corrected; or the frame itself if there is nothing to do.
  Array apply(Queue& queue, const Array& frame) const;

 private:
  Array offset_;
  Array gain_;
};

/// A float32 copy of a frame, in which a pixel far beyond all its neighbours but one is replaced by their middle. So is
/// a lone NaN or infinity. "Far" is four times their spread plus a quarter of the frame's range, so sharp spots
/// survive.
Array despiked(Queue& queue, const Array& frame);
/// The same with a range that is given, as two floats on the device. If it `rescales`, that range becomes 0 to 1.
void despike_into(Queue& queue, const Array& frame, const Array& range, bool rescales, const Array& out);

/// A frame and its halvings, on a scale of about 0 to 1. With kernels, it may be a batch of frames (n, y, x).
class Pyramid {
 public:
  Pyramid(Queue& queue, const Array& frame);

  /// Made when first asked for, so a pyramid that threads share must have been asked for its last level.
  const Array& level(Queue& queue, int index);
  const Shape& shape() const { return shape_; }
  /// The last level with at least 32 pixels along each side, or 0.
  int last_level() const;
  /// The first level whose longer side is at most `pixels`, or the last level.
  int level_within(int64_t pixels) const;
  /// From a level's pixels to the frame's.
  static Matrix to_frame(int level);

 private:
  Shape shape_;
  std::vector<Array> levels_;
};

}  // namespace voxelmill
