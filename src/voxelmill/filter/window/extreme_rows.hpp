#pragma once

#include "voxelmill/filter/window/footprint.hpp"

namespace voxelmill {

/// As merge_footprint with `down`, whose taps lie along y and in rising order, and then with each of `across`, whose
/// taps lie along x. For minima and maxima on the CPU: a row goes through all of them while it is in the cache.
void extreme_by_rows(const Array& in, const Array& out, const Footprint& down, const std::vector<Footprint>& across,
                     Merge merge);

}  // namespace voxelmill
