#pragma once
// Getting a bead's light out of its picture. A bead is a contiguous float32 host array of two or three axes.

#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// If the outer voxels are level, subtracts that level and zeroes what lies within three standard deviations of it; the
/// tails of a tightly cropped or computed PSF are not level. Then zeroes hot pixels, which have dark neighbours.
void remove_psf_background(const Array& bead);

/// The centroid of the voxels above half the peak that touch it, counted from index shape / 2.
std::vector<double> bead_offset(const Array& bead);

}  // namespace voxelmill
