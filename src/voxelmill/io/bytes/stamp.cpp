#include "voxelmill/io/bytes/stamp.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;

int64_t nanoseconds_of(const timespec& time) {
  // Files can claim times that 64 bits of nanoseconds do not reach.
  return std::clamp<int64_t>(time.tv_sec, -9 * kSecondNs, 9 * kSecondNs) * kSecondNs + time.tv_nsec;
}

FileStamp stamp_from(const std::string& path, const struct stat& status) {
  return {path, status.st_size, status.st_ino, nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim)};
}

}  // namespace

FileStamp FileStamp::of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_from(path, status) : FileStamp{path};
}

FileStamp FileStamp::of(const std::string& path, int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? stamp_from(path, status) : FileStamp{path};
}

void FileStamp::check() const {
  if (of(path) != *this) refuse_changed(path);
}

void refuse_changed(const std::string& path) {
  fail(ErrorCode::kFile, "{} was changed or removed while it was being read; run again once it is at rest", path);
}

int64_t watch_from_ns(const std::string& path) {
  constexpr std::array<int64_t, 5> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          OVERLAYFS_SUPER_MAGIC};
  struct statfs system {};
  const bool is_local = statfs(path.c_str(), &system) == 0 && std::ranges::count(kLocal, system.f_type) > 0;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds_of(now) + (is_local ? 0 : 5 * kSecondNs);
}

}  // namespace voxelmill
