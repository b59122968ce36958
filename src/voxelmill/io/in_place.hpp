#pragma once

#include <string>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Throws if `path` is an input of `stage`, and holds something that is not read, which writing `result` there would
/// delete.
void check_in_place(const std::string& path, const Stage& stage, const Layout& result);

}  // namespace voxelmill
