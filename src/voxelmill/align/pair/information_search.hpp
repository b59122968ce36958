#pragma once

#include "voxelmill/align/pair/correlate.hpp"

namespace voxelmill {

/// A float32 host image as levels from 0 to 1, halfway between its values and their ranks, so that neither a wide
/// background nor a few bright spots take all the bins. NaN stays.
Array evened_out(const Array& image);

/// The few transforms under which the values of two small images from evened_out depend on each other most, best first.
/// Every shift that leaves them overlapping well is tried at each angle, with one correlation for each pair of bins.
std::vector<Matrix> most_dependent(const Array& reference, const Array& moving, const std::vector<double>& angles_deg,
                                   const Reach& reach);

}  // namespace voxelmill
