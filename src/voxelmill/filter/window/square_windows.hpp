#pragma once
// A GPU's quick ways with windows that lie in one plane. Arrays are as for merge_footprint.

#include "voxelmill/filter/window/footprint.hpp"

namespace voxelmill {

/// A larger square's tile would not fit in 32 KiB of shared memory.
inline constexpr int kLargestSquareRadius = 10;

/// Whether the frames fill enough of a tile, and one launch can cover them. Both functions below need that.
bool suits_square_windows(const Array& in);

/// Merges taps that lie within `radius` along y and x.
void merge_square(Queue& queue, const Array& in, const Array& out, const Footprint& taps, int radius, Merge merge,
                  int64_t place);

/// The minimum or maximum of a whole square.
void extreme_square(Queue& queue, const Array& in, const Array& out, int radius, Merge merge);

}  // namespace voxelmill
