#pragma once

#include "voxelmill/denoise/noise_model.hpp"
#include "voxelmill/denoise/noise_sample.hpp"

namespace voxelmill {

/// What the planes of the sampled blocks are.
enum class NoiseDepth { kNone, kTime, kSpace };

/// Sorts blocks into bins by their mean, and takes the flattest of each (Ponomarenko et al. 2007; Colom and Buades
/// 2013). Their fine detail gives the variance as a line, their energies the spectrum, and their third cumulant the
/// offset. Noise is taken to be independent from one time point to the next.
NoiseModel fit_noise(const std::vector<NoiseBlock>& blocks, NoiseDepth depth);

}  // namespace voxelmill
