#include "voxelmill/io/bytes/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <vector>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

bool same_file(int descriptor, const std::string& path) {
  struct stat held {};
  struct stat named {};
  return fstat(descriptor, &held) == 0 && lstat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino &&
         held.st_dev == named.st_dev;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// The lock speaks for a process in another container of this host, whose number means nothing here.
bool owner_has_ended(int descriptor) {
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  std::array<char, 512> record{};
  if (::read(descriptor, record.data(), record.size() - 1) <= 0) return false;
  std::string host;
  pid_t process = 0;
  std::istringstream(record.data()) >> process >> host;
  return host == host_name() && process > 0 && kill(process, 0) != 0 && errno == ESRCH;
}

void remove_if_abandoned(const std::string& owner, const std::string& draft) {
  // NFS locks only what is open for writing.
  const int descriptor = ::open(owner.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return;
  if (owner_has_ended(descriptor) && same_file(descriptor, owner)) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    unlink(owner.c_str());
  }
  close(descriptor);
}

/// Returns whether the draft has the group now.
bool copy_ownership(const struct stat& target, const std::string& draft) {
  return chown(draft.c_str(), target.st_uid, target.st_gid) == 0 ||
         chown(draft.c_str(), static_cast<uid_t>(-1), target.st_gid) == 0;
}

void copy_access_list(const std::string& target, const std::string& draft, const char* name) {
  std::vector<char> list(1 << 16);
  const ssize_t size = getxattr(target.c_str(), name, list.data(), list.size());
  if (size <= 0 || setxattr(draft.c_str(), name, list.data(), size, 0) != 0) removexattr(draft.c_str(), name);
}

}  // namespace

void fail_with_errno(std::string_view action, const std::string& path) {
  fail(ErrorCode::kFile, "cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

std::string folder_of(const std::string& path) {
  return fs::path(path).has_parent_path() ? fs::path(path).parent_path() : ".";
}

std::string hidden_beside(const std::string& target, int slot, std::string_view ending) {
  return fmt::format("{}/.{}.{}.{}", folder_of(target), fs::path(target).filename().string().substr(0, 200), slot,
                     ending);
}

std::string without_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  fs::path named = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(named, ignored); ++links) {
    if (links == kMostLinks) fail(ErrorCode::kFile, "cannot write {}: it is a loop of links", path);
    named = named.parent_path() / fs::read_symlink(named, ignored);
    if (!named.has_filename()) named = named.parent_path();
  }
  return named;
}

bool has_draft(const std::string& target) {
  std::error_code ignored;
  return fs::exists(hidden_beside(without_links(target), 0, "part"), ignored);
}

void copy_permissions(const std::string& target, const std::string& draft) {
  struct stat earlier {};
  if (stat(target.c_str(), &earlier) != 0) return;
  mode_t mode = earlier.st_mode & (S_ISDIR(earlier.st_mode) ? 07777 : 0777);
  const bool has_group = copy_ownership(earlier, draft);
  if (!has_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  copy_access_list(has_group ? target : "", draft, "system.posix_acl_access");
  chmod(draft.c_str(), mode);
}

Draft::Draft(std::string target, bool folder) : target_(std::move(target)) {
  const std::string around = fs::path(folder_of(target_)).filename();
  if (around.starts_with('.') && around.ends_with(".part")) {
    path_ = hidden_beside(target_, 0, "part");
  } else {
    for (int slot = 0; !claim(slot);) ++slot;
  }
  try {
    create(folder);
  } catch (const Error&) {
    release();
    throw;
  }
}

bool Draft::claim(int slot) {
  path_ = hidden_beside(target_, slot, "part");
  owner_path_ = hidden_beside(target_, slot, "owner");
  remove_if_abandoned(owner_path_, path_);
  owner_ = ::open(owner_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (owner_ < 0 && errno != EEXIST) fail_with_errno("write", target_);
  if (owner_ < 0) return false;
  flock(owner_, LOCK_EX | LOCK_NB);
  dprintf(owner_, "%d %s\n", getpid(), host_name().c_str());
  // Whatever has the draft's name has no owner.
  std::error_code failed;
  fs::remove_all(path_, failed);
  if (failed) release();
  return !failed;
}

void Draft::create(bool folder) {
  // One that replaces something is private until it gets that one's permissions.
  struct stat earlier {};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (!folder) {
    descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  } else if (mkdir(path_.c_str(), replaces ? 0700 : 0777) == 0) {
    descriptor_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  }
  if (descriptor_ < 0) fail_with_errno("write", target_);
  if (!folder || !replaces) return;
  // Its files inherit what they would have in the target.
  copy_access_list(target_, path_, "system.posix_acl_default");
  if (fchown(descriptor_, static_cast<uid_t>(-1), earlier.st_gid) == 0)
    fchmod(descriptor_, 0700 | (earlier.st_mode & S_ISGID));
}

void Draft::release() {
  if (owner_ < 0) return;
  if (same_file(owner_, owner_path_)) unlink(owner_path_.c_str());
  close(owner_);
  owner_ = -1;
}

Draft::~Draft() {
  const bool is_left = intact();
  close(descriptor_);
  std::error_code ignored;
  if (is_left) fs::remove_all(path_, ignored);
  release();
}

bool Draft::intact() const { return same_file(descriptor_, path_); }

}  // namespace voxelmill
