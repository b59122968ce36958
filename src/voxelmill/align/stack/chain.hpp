#pragma once
// Registering frames in order, where each depends on those before it.

#include "voxelmill/align/stack/target.hpp"

namespace voxelmill {

/// Called with the number of frames that are done.
using FramesDone = std::function<void(int64_t)>;

/// Registers each frame after the anchor to the last good one before it.
///
/// Errors add up as far as they are alike: in quadrature where they are noise, and in full where the same parts of the
/// frame pull the same way at each step, as in slanted structure.
std::vector<Finding> follow_previous(const Frames& frames, const Target& start, const FramesDone& done);

/// Registers frames outwards from the anchor, each with the motion so far to choose among equal answers.
///
/// If it `renews`, the reference is replaced by the latest frames whenever the scene has changed too much to match it
/// well. Errors add up as in follow_previous, but only at each renewal.
std::vector<Finding> follow_motion(const Frames& frames, const Target& start, bool renews, const FramesDone& done);

}  // namespace voxelmill
