#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Stages that differ at most in the length of their first axis, one after the other along it. That axis becomes I,
/// and the others keep the first stage's metadata.
StagePtr concatenate(std::vector<StagePtr> inputs);

}  // namespace voxelmill
