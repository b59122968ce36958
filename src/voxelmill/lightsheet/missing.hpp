#pragma once
// Which voxels hold no measurement: NaN, infinity and margins. A margin is a run of rows or columns
// at a plane's edge that are 0 or less and end at one that is mostly above 0, as deskewing and aligning leave them,
// with the lines in which it fades in.

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

struct Light {
  /// The data less the background, with NaN where it is missing.
  Array values;
  /// 1 where it was measured, and 0 elsewhere. None if nothing is missing.
  Array mask;
};

/// `data` is float32, with (y, x) last.
Light light_of(Queue& queue, const Array& data, float background);
/// Adds the background to an estimate of the light, and gives missing voxels the data's value.
void give_back_rest(Queue& queue, const Array& data, const Light& light, const Array& estimate, float background);

}  // namespace voxelmill
