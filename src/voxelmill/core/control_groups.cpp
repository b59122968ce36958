#include "voxelmill/core/control_groups.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "voxelmill/core/text.hpp"

namespace voxelmill {

int64_t group_memory_limit(const std::string& root) {
  int64_t bytes = INT64_MAX;
  // A batch scheduler puts its limit on the job's own group, or on one above it. A container sees its own at the top.
  const auto lower_along = [&](const char* mount, std::filesystem::path group, const char* name) {
    for (bool at_top = false; !at_top; group = group.parent_path()) {
      int64_t limit = 0;
      if (std::ifstream(std::filesystem::path(root + mount) / group / name) >> limit && limit > 0)
        bytes = std::min(bytes, limit);
      at_top = group.empty();
    }
  };
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is NUMBER:CONTROLLERS:/PATH, with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const size_t start = line.find(':') + 1, end = line.find(":/", start);
    if (end == std::string::npos) continue;
    const std::vector<std::string> controllers = split(line.substr(start, end - start), ",");
    const std::filesystem::path group = std::filesystem::path(line.substr(end + 1)).relative_path();
    if (controllers.empty()) lower_along("/sys/fs/cgroup", group, "memory.max");
    if (std::ranges::count(controllers, "memory") > 0)
      lower_along("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
  }
  return bytes;
}

}  // namespace voxelmill
