#include "voxelmill/core/version.hpp"

namespace voxelmill {

const char* version() { return VOXELMILL_VERSION; }

}  // namespace voxelmill
