#include "voxelmill/core/control_groups.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace voxelmill {
namespace {

TEST(ControlGroups, TheLowestLimitAboveTheProcessCounts) {
  const std::string root = testing::TempDir() + "groups-" + std::to_string(getpid());
  const auto put = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  };
  put("/proc/self/cgroup", "9:cpu,cpuacct:/other\n4:memory:/slurm/uid_7/job_42/step_0\n0::/user/job\n");
  put("/sys/fs/cgroup/user/job/memory.max", "max\n");
  put("/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "5\n");
  EXPECT_EQ(group_memory_limit(root), INT64_MAX);
  put("/sys/fs/cgroup/memory/slurm/uid_7/job_42/step_0/memory.limit_in_bytes", "9223372036854771712\n");
  put("/sys/fs/cgroup/memory/slurm/uid_7/job_42/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(group_memory_limit(root), 4000);
  put("/sys/fs/cgroup/user/memory.max", "3000\n");
  EXPECT_EQ(group_memory_limit(root), 3000);
  put("/sys/fs/cgroup/memory.max", "2000\n");
  EXPECT_EQ(group_memory_limit(root), 2000);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace voxelmill
