#pragma once

#include <vector>

#include "voxelmill/core/array.hpp"
#include "voxelmill/resample/merge.hpp"

namespace voxelmill {

class Queue;

/// A neighbour of a pixel, with its weight in a sum. As in footprint.kernel.
struct Neighbour {
  int dz, dy, dx;
  float weight;
};
using Footprint = std::vector<Neighbour>;

/// Merges one or more taps around each pixel, with clamped borders. The arrays are contiguous, of shape (n, z, y, x)
/// and of one type: a native one, or for extremes also a wide one. The taps are in row-major order, and no two lie in
/// one place. Sums are rounded from `place` on, as stream/rounding.hpp says.
void merge_footprint(Queue& queue, const Array& in, const Array& out, const Footprint& taps, Merge merge,
                     int64_t place = 0);

}  // namespace voxelmill
