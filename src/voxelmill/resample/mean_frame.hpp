#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// The mean of a stack over its first axis, as float32 on the host. It is read frame by frame, and summed in float64.
Array mean_frame(const StagePtr& frames);

}  // namespace voxelmill
