#pragma once

#include "voxelmill/core/layout.hpp"

namespace voxelmill {

/// Makes a stack a tilt series, if a .tlt or .rawtlt file of its name lies beside it with an angle for each frame.
void add_tilt_angles(const std::string& path, Layout& frames);

}  // namespace voxelmill
