#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// Frames in float32, in which each value that is not finite lies on the line between the nearest finite ones of its
/// row, or is 0 if the row has none.
StagePtr filled_in(const StagePtr& frames);

/// The same for a scan, and then each view times its entry of `scales`, plus its entry of `offsets`.
StagePtr filled_in_and_scaled(const StagePtr& views, const std::vector<float>& scales,
                              const std::vector<float>& offsets);

}  // namespace voxelmill::tomo
