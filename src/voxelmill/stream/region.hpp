#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// One box of a stage, as a stage. Only that box is ever computed. Throws unless it lies within the input.
/// The result is no scan; crop keeps one.
StagePtr region(StagePtr input, Box box);

}  // namespace voxelmill
