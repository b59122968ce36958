#pragma once
// Treating each channel by itself. Colour samples count as channels, and run fastest.

#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

int64_t channel_count(const Layout& layout);

/// Calls `build` on each channel in turn, with its axes C and S at length 1, and joins the results, which must keep
/// their shape. The result has the input's metadata.
StagePtr for_each_channel(StagePtr input, const Build& build);

}  // namespace voxelmill
