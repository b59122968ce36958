#pragma once

#include "voxelmill/align/stack/frames.hpp"

namespace voxelmill {

/// Whether distant frames share detail at the scale of single pixels, as they do under a detector's pattern.
bool shares_finest_detail(const Frames& frames, const std::vector<int64_t>& sample);

/// Separates a pattern that is fixed to the detector from a scene that moves as `placed` says, by turns. The result
/// undoes the pattern.
Correction separate_pattern(const Frames& frames, const std::vector<Placed>& placed);

}  // namespace voxelmill
