#pragma once
// Filters that choose a value, for the types that float32 cannot hold. Arrays are as for merge_footprint.

#include "voxelmill/filter/window/footprint.hpp"

namespace voxelmill {

/// The minimum or maximum of the taps.
void wide_extremes(Queue& queue, const Array& in, const Array& out, const Footprint& taps, Merge merge);

struct WideMedian {
  int radius, radius_z;
  /// A pixel stays if it lies no further than this above or below its median. By default none does.
  float above = -1, below = -1;
};

/// `rounded` has the medians of the input as float32. Rounding keeps the order, so they settle the small values, and
/// narrow the search for the others.
void wide_medians(Queue& queue, const Array& in, const Array& rounded, const Array& out, const WideMedian& how);

}  // namespace voxelmill
