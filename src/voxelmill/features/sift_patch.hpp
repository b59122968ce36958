#pragma once
// Orientations and descriptors on the CPU. Both take gradients at the centres of a square grid of linear samples.

#include "voxelmill/features/scale_space.hpp"

namespace voxelmill {

struct Level {
  const float* pixels;
  int height;
  int width;
};

/// One to four directions in turns, the strongest first: the peaks within 80% of the highest, in a smoothed histogram
/// of 36 bins over 15x15 gradients 0.6 sigma apart, under a Gaussian window of 1.5 sigma.
std::vector<float> directions_of(const Level& level, const Extremum& extremum);

/// 128 bytes from 20x20 gradients 0.75 sigma apart, so that a cell is 3 sigma wide, under a Gaussian window of 6 sigma.
/// The vector is capped at 0.2 of its length, and then scaled to a length of 512.
void describe(const Level& level, const Extremum& extremum, float turns, uint8_t* descriptor);

}  // namespace voxelmill
