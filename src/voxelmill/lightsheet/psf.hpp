#pragma once

#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// What is done to a point spread function before it is normalised.
struct PsfSteps {
  /// See psf_cleaning.hpp.
  bool remove_background = false;
  /// Moves the bead to the origin.
  bool center = false;
  /// Resamples to the data's voxel, by cubic convolution. If not set, a difference in voxel size is warned of.
  bool resample = false;
};

/// The PSF of `channel`, or the only one, as a float32 array of two or three axes on the host, not negative and of sum
/// 1, with its origin at index shape / 2. Axes of length 1 other than Y and X are dropped.
Array prepare_psf(const Image& psf, const VoxelSize& data_voxel_um, const PsfSteps& steps, int64_t channel);
/// A prepared PSF without the margins that make it longer than the image. Throws if much of it is out of the image's
/// reach.
Array fit_psf_to(Array psf, const Shape& image);

/// Zeroes negative values, and scales the rest to a sum of 1.
void normalise_psf(const Array& psf);
/// Samples one axis at `offset` from the origin, and at steps of `scale` on either side of that.
Array resample_psf_axis(const Array& psf, int axis, double offset, double scale);
/// A stage of one channel as ZYX, with one plane if it is an image. Throws, with `name`, if it is neither.
StagePtr as_one_volume(StagePtr image, std::string_view name);
/// Along a first axis C, if there are several, and padded to one shape.
Image join_psfs(const std::vector<Image>& channels);

/// The root mean square distance of a prepared PSF from its origin, along each axis.
std::vector<double> psf_widths(const Array& psf);

}  // namespace voxelmill
