#pragma once

namespace voxelmill {

/// Such as "0.1.0".
const char* version();

}  // namespace voxelmill
