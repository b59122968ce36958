#pragma once

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// The lengths of the FFTs for an image and a PSF of these shapes.
Shape padded_shape(const Shape& image, const Shape& psf);
/// The scratch memory of richardson_lucy for `count` images.
int64_t richardson_lucy_bytes(const Shape& image, const Shape& psf, int64_t count);

/// The iterations of deconvolve.hpp on float32 images of shape (n, [z,] y, x), on the queue's device. `psf` comes from
/// prepare_psf, and its radius is at most the image's length. On a GPU, a padded row must pass FftTiling::fits.
void richardson_lucy(Queue& queue, const Array& data, const Array& estimate, const Array& psf, int iterations);

}  // namespace voxelmill
