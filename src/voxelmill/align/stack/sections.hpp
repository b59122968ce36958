#pragma once

#include "voxelmill/align/stack/chain.hpp"

namespace voxelmill {

/// Aligns serial sections. Each is matched to the next three, and one robust least-squares fit places them all.
///
/// Structure that slants moves from slice to slice just as a drifting stage would, so the slow trend of the shifts and
/// sizes, over about ten slices, is taken for structure and kept. Jitter and sudden jumps are removed. A slice's
/// uncertainty is against those around it, not against the far end of the stack.
std::vector<Finding> align_sections(const Frames& frames, const Target& start, const FramesDone& done);

}  // namespace voxelmill
