#include "voxelmill/io/bytes/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "voxelmill/core/box.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/ram_pages.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

void write_all(int descriptor, int64_t offset, const char* from, int64_t bytes, const std::string& path) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor, from + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_with_errno("write", path);
    done += std::max<ssize_t>(put, 0);
  }
}

/// Starts the disk on the whole pages of a stretch, so that it works while we do.
void start_write_back(int descriptor, int64_t offset, int64_t bytes) {
  constexpr int64_t kPage = 4096, kWorthIt = 64 << 10;
  const int64_t first = round_up(offset, kPage), end = (offset + bytes) / kPage * kPage;
  if (bytes >= kWorthIt) sync_file_range(descriptor, first, end - first, SYNC_FILE_RANGE_WRITE);
}

/// Some file systems cannot flush, or cannot flush a folder.
bool has_flushed(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP; }

/// Flushes a file, or a folder's list of names. `output` appears in errors.
void flush_path(const std::string& path, const std::string& output) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // A drop box can be written, but not opened.
  if (descriptor < 0 && errno == EACCES) return;
  const bool flushed = descriptor >= 0 && has_flushed(descriptor);
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  errno = cause;
  if (!flushed) fail_with_errno("write", output);
}

void flush_tree(const std::string& folder, const std::string& output) {
  std::vector<std::string> paths{folder};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) paths.push_back(entry.path());
  // The threads only wait, and a disk serves many flushes as one.
  run_lanes(16, std::ssize(paths), [&](int, int64_t index) { flush_path(paths[index], output); });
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
  const fs::path plain = without_links(without_slash(path));
  std::error_code failed;
  if (plain.filename() != "." && plain.filename() != "..") return plain;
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
  descriptor_ = ::open(name.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno("read", name);
  stamp_ = FileStamp::of(name, descriptor_);
  size_ = stamp_.size;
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

void InputFile::check_unchanged() const {
  if (FileStamp::of(path(), descriptor_) != stamp_) refuse_changed(path());
}

bool InputFile::is_locked() const {
  if (flock(descriptor_, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(descriptor_, LOCK_UN);
  return false;
}

PendingFile::PendingFile(const std::string& path, bool overwrite, int64_t expected_bytes)
    : path_(without_links(path)), overwrite_(overwrite), draft_(writable_file(path_, overwrite), false) {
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
  if (!ram_) start_write_back(draft_.descriptor(), offset, bytes);
}

void PendingFile::start_flush() const { sync_file_range(draft_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE); }

void PendingFile::flush() {
  ram_.reset();
  // A network file system reports a failed write only when a descriptor is closed.
  if (close(dup(draft_.descriptor())) != 0) fail_with_errno("write", path_);
  check_intact(draft_, path_);
  copy_permissions(path_, draft_.path());
  if (!draft_.is_nested() && !has_flushed(draft_.descriptor())) fail_with_errno("write", path_);
  writable_file(path_, overwrite_);
}

void PendingFile::commit() {
  flush();
  if (rename(draft_.path().c_str(), path_.c_str()) != 0) fail_with_errno("write", path_);
  if (!draft_.is_nested()) flush_path(folder_of(path_), path_);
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
  start_write_back(descriptor, 0, std::ssize(content));
  if (close(descriptor) != 0) fail_with_errno("write", path_);
}

void PendingFolder::commit() {
  check_intact(draft_, path_);
  commit_from(draft_.path());
}

void PendingFolder::commit_from(const std::string& folder) const {
  const char* draft = folder.c_str();
  copy_permissions(path_, folder);
  flush_tree(folder, path_);
  const auto flush_names = [&] { flush_path(folder_of(path_), path_); };
  if (rename(draft, path_.c_str()) == 0) return flush_names();
  if (errno != ENOTEMPTY && errno != EEXIST) fail_with_errno("write", path_);
  writable_folder(path_, overwrite_, find_stranger_);
  std::error_code ignored;
  if (renameat2(AT_FDCWD, draft, AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) {
    flush_names();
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
  flush_names();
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
