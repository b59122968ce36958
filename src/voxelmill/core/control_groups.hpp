#pragma once

#include <cstdint>
#include <string>

namespace voxelmill {

/// The lowest memory limit on this process's control groups, of version 1 or 2, and on those above them; INT64_MAX if
/// there is none. `root` stands before /proc and /sys.
int64_t group_memory_limit(const std::string& root = "");

}  // namespace voxelmill
