#include "voxelmill/io/bytes/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/ram_pages.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  fail(ErrorCode::kFile, "cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

void write_all(int descriptor, int64_t offset, const char* from, int64_t bytes, const std::string& path) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor, from + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_with_errno("write", path);
    done += std::max<ssize_t>(put, 0);
  }
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::string hidden_beside(const fs::path& target, int slot, std::string_view ending) {
  return folder_of(target) / fmt::format(".{}.{}.{}", target.filename().string().substr(0, 200), slot, ending);
}

bool same_file(int descriptor, const std::string& path) {
  struct stat held {};
  struct stat named {};
  return fstat(descriptor, &held) == 0 && lstat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino &&
         held.st_dev == named.st_dev;
}

void remove_if_abandoned(const std::string& draft) {
  const int descriptor = ::open(draft.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return;
  std::error_code ignored;
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && same_file(descriptor, draft)) fs::remove_all(draft, ignored);
  close(descriptor);
}

void check_room(const std::string& path, int64_t bytes) {
  std::error_code failed;
  const fs::space_info space = fs::space(folder_of(path), failed);
  // Some network file systems report no size at all.
  if (!failed && space.capacity > 0 && space.available < static_cast<std::uintmax_t>(bytes)) {
    fail(ErrorCode::kFile, "cannot write {}: it needs {}, but the disk has {} free", path, bytes_text(bytes),
         bytes_text(static_cast<int64_t>(space.available)));
  }
}

[[noreturn]] void refuse_existing(const std::string& path) {
  fail(ErrorCode::kFile, "{} exists; pass --overwrite (overwrite=True) to replace it", path);
}

const std::string& writable_file(const std::string& path, bool overwrite) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return path;
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kFile, "cannot write {}: it exists and is not a plain file", path);
  if (!overwrite) refuse_existing(path);
  return path;
}

const std::string& writable_folder(const std::string& path, bool overwrite,
                                   const PendingFolder::FindStranger& find_stranger) {
  std::error_code failed;
  if (!fs::exists(path, failed)) return path;
  if (!fs::is_directory(path, failed)) fail(ErrorCode::kFile, "cannot write {}: it exists and is not a folder", path);
  const bool empty = fs::is_empty(path, failed);
  if (failed) fail(ErrorCode::kFile, "cannot write {}: {}", path, failed.message());
  if (empty) return path;
  if (const std::string stranger = find_stranger(path); !stranger.empty()) {
    fail(ErrorCode::kFile,
         "cannot write {}: the folder holds {}, so it is not such a dataset and is never replaced; choose another name",
         path, stranger);
  }
  if (!overwrite) refuse_existing(path);
  return path;
}

/// The folder itself, if `path` ends in a dot or is a link to one.
std::string true_folder(const std::string& path) {
  const fs::path plain = without_slash(path);
  std::error_code failed;
  if (plain.filename() != "." && plain.filename() != ".." && !fs::is_symlink(plain, failed)) return plain;
  const fs::path resolved = fs::canonical(plain, failed);
  return failed ? plain : resolved;
}

void check_intact(const Draft& draft, const std::string& path) {
  if (!draft.intact()) fail(ErrorCode::kFile, "cannot write {}: its draft {} was removed", path, draft.path());
}

}  // namespace

void Input::expect(int64_t offset, int64_t bytes) const {
  if (!holds(offset, bytes)) {
    fail(ErrorCode::kFormat,
         "{} is truncated or damaged: it has {} bytes, but {} are expected at offset {}; copy it again", path_, size_,
         bytes, offset);
  }
}

void Input::read(int64_t offset, void* into, int64_t bytes) const {
  expect(offset, bytes);
  fill(offset, static_cast<char*>(into), bytes);
}

std::string Input::text(int64_t offset, int64_t bytes) const {
  expect(offset, bytes);
  std::string content(bytes, '\0');
  fill(offset, content.data(), bytes);
  return content;
}

InputFile::InputFile(std::string path) : Input(std::move(path)) {
  struct stat status {};
  const std::string& name = this->path();
  if (stat(name.c_str(), &status) != 0) fail_with_errno("read", name);
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kFile, "cannot read {}: it is not a plain file", name);
  size_ = status.st_size;
  descriptor_ = ::open(name.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno("read", name);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::fill(int64_t offset, char* into, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, into + done, bytes - done, offset + done);
    if (got == 0) fail(ErrorCode::kFormat, "{} was truncated while it was being read", path());
    if (got < 0 && errno != EINTR) fail_with_errno("read", path());
    done += std::max<ssize_t>(got, 0);
  }
}

Draft::Draft(const std::string& target, bool folder) {
  for (int slot = 0; descriptor_ < 0; ++slot) {
    path_ = hidden_beside(target, slot, "part");
    remove_if_abandoned(path_);
    if (!folder) {
      descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } else if (mkdir(path_.c_str(), 0777) == 0) {
      descriptor_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (descriptor_ < 0 && errno != EEXIST) fail_with_errno("write", target);
  }
  // Where locks do not work, nobody can take one, so nobody takes the draft for abandoned.
  flock(descriptor_, LOCK_EX | LOCK_NB);
}

Draft::~Draft() {
  std::error_code ignored;
  if (intact()) fs::remove_all(path_, ignored);
  close(descriptor_);
}

bool Draft::intact() const { return same_file(descriptor_, path_); }

PendingFile::PendingFile(std::string path, bool overwrite, int64_t expected_bytes)
    : path_(std::move(path)), overwrite_(overwrite), draft_(writable_file(path_, overwrite), false) {
  check_room(path_, expected_bytes);
}

void PendingFile::will_reach(int64_t bytes) { ram_ = RamPages::of(draft_.descriptor(), bytes); }

void PendingFile::write(int64_t offset, const void* from, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const int64_t at = offset + done, room = ram_ ? RamPages::kPageBytes - at % RamPages::kPageBytes : bytes;
    const int64_t length = std::min(room, bytes - done);
    const char* piece = static_cast<const char*>(from) + done;
    if (!ram_ || !ram_->store(at, piece, length)) write_all(draft_.descriptor(), at, piece, length, path_);
    done += length;
  }
}

void PendingFile::commit() {
  ram_.reset();
  // A network file system reports a failed write only when a descriptor is closed.
  if (close(dup(draft_.descriptor())) != 0) fail_with_errno("write", path_);
  check_intact(draft_, path_);
  struct stat earlier {};
  if (stat(writable_file(path_, overwrite_).c_str(), &earlier) == 0)
    fchmod(draft_.descriptor(), earlier.st_mode & 0777);
  if (rename(draft_.path().c_str(), path_.c_str()) != 0) fail_with_errno("write", path_);
}

PendingFolder::PendingFolder(const std::string& path, bool overwrite, FindStranger find_stranger,
                             int64_t expected_bytes)
    : path_(true_folder(path)),
      overwrite_(overwrite),
      find_stranger_(std::move(find_stranger)),
      draft_(writable_folder(path_, overwrite, find_stranger_), true) {
  check_room(path_, expected_bytes);
}

void PendingFolder::write(const std::string& name, std::string_view content) const {
  const auto create = [&] {
    return openat(draft_.descriptor(), name.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  };
  int descriptor = create();
  if (descriptor < 0 && errno == ENOENT) {
    for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      if (mkdirat(draft_.descriptor(), name.substr(0, slash).c_str(), 0777) != 0 && errno != EEXIST) {
        fail_with_errno("write", path_);
      }
    }
    descriptor = create();
  }
  if (descriptor < 0) fail_with_errno("write", path_);
  try {
    write_all(descriptor, 0, content.data(), std::ssize(content), path_);
  } catch (const Error&) {
    close(descriptor);
    throw;
  }
  if (close(descriptor) != 0) fail_with_errno("write", path_);
}

void PendingFolder::commit() {
  check_intact(draft_, path_);
  commit_from(draft_.path());
}

void PendingFolder::commit_from(const std::string& folder) const {
  const char* draft = folder.c_str();
  if (rename(draft, path_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_with_errno("write", path_);
  writable_folder(path_, overwrite_, find_stranger_);
  std::error_code ignored;
  if (renameat2(AT_FDCWD, draft, AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) {
    fs::remove_all(draft, ignored);
    return;
  }
  // Without an exchange, as on NFS, the earlier output stands whole under another name for an instant.
  std::string aside;
  for (int slot = 0; aside.empty() || fs::exists(aside, ignored); ++slot) aside = hidden_beside(path_, slot, "earlier");
  if (rename(path_.c_str(), aside.c_str()) != 0) fail_with_errno("write", path_);
  if (rename(draft, path_.c_str()) != 0) {
    const int cause = errno;
    fs::rename(aside, path_, ignored);
    errno = cause;
    fail_with_errno("write", path_);
  }
  fs::remove_all(aside, ignored);
}

bool is_desktop_litter(std::string_view name) {
  return name == "Thumbs.db" || name == "desktop.ini" || name == ".DS_Store" || name.starts_with("._");
}

std::string without_slash(std::string path) {
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return path;
}

}  // namespace voxelmill
