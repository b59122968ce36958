#pragma once

#include <optional>

#include "voxelmill/core/image.hpp"

namespace voxelmill {

/// What is done to a point spread function before it is normalised.
struct PsfSteps {
  /// Subtracts the median of the outermost voxels, and zeroes what is within three of their standard deviations of it.
  bool remove_background = false;
  /// Moves the centroid of the voxels above half the peak to the origin.
  bool center = false;
  /// Resamples to the data's voxel, by cubic convolution. If not set, a difference in voxel size is warned of.
  bool resample = false;
};

/// `psf` as a float32 array of two or three axes on the host, not negative and of sum 1, with its origin at index
/// shape / 2. Axes of length 1 other than Y and X are dropped.
Array prepare_psf(const Image& psf, const VoxelSize& data_voxel_um, const PsfSteps& steps);

/// The root mean square distance of a prepared PSF from its origin, along each axis.
std::vector<double> psf_widths(const Array& psf);

}  // namespace voxelmill
