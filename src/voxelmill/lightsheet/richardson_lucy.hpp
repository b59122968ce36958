#pragma once

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// The lengths of the FFTs for an image and a PSF of these shapes.
Shape padded_shape(const Shape& image, const Shape& psf);
/// The scratch memory of richardson_lucy for `count` images.
int64_t richardson_lucy_bytes(const Shape& image, const Shape& psf, int64_t count);

struct Iterations {
  int count;
  /// Each step goes on by a share of the last one's ratio (after Biggs and Andrews 1997), which for step k is
  /// k / (k + 1), and at most 0.95. No sum over the image enters, so tiles take the same steps.
  bool accelerated;
};

/// The iterations of deconvolve.hpp on float32 images of shape (n, [z,] y, x), on the queue's device. `psf` comes from
/// prepare_psf, and its radius is at most the image's length. On a GPU, a padded row must pass FftTiling::fits.
/// `mask` is 0 where the data is NaN and 1 elsewhere, and is overwritten; it is none if there is no NaN.
void richardson_lucy(Queue& queue, const Array& data, const Array& mask, const Array& estimate, const Array& psf,
                     Iterations iterations);

}  // namespace voxelmill
