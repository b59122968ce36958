#pragma once

#include "voxelmill/tomo/project/operator.hpp"

namespace voxelmill::tomo {

/// For each problem of a sinogram, the deviation of the noise in the rays that cross the sample, over those rays' mean.
/// It is taken from the median size of fourth differences along the rows of up to 64 views, which edges hardly move.
std::vector<double> relative_noise(const Operator& projector, const Array& sinogram);

}  // namespace voxelmill::tomo
