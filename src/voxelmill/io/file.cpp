#include "voxelmill/io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  fail(ErrorCode::kFile, "cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) fail_with_errno("read", path_);
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kFile, "cannot read {}: it is not a plain file", path_);
  size_ = status.st_size;
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno("read", path_);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::expect(int64_t offset, int64_t bytes) const {
  if (offset < 0 || bytes < 0 || offset > size_ || bytes > size_ - offset) {
    fail(ErrorCode::kFormat,
         "{} is truncated or damaged: it has {} bytes, but {} are expected at offset {}; copy it again", path_, size_,
         bytes, offset);
  }
}

void InputFile::read(int64_t offset, void* into, int64_t bytes) const {
  expect(offset, bytes);
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(into) + done, bytes - done, offset + done);
    if (got == 0) fail(ErrorCode::kFormat, "{} was truncated while it was being read", path_);
    if (got < 0 && errno != EINTR) fail_with_errno("read", path_);
    done += std::max<ssize_t>(got, 0);
  }
}

std::string InputFile::text(int64_t offset, int64_t bytes) const {
  expect(offset, bytes);
  std::string content(bytes, '\0');
  read(offset, content.data(), bytes);
  return content;
}

PendingFile::PendingFile(std::string path, bool overwrite, int64_t expected_bytes)
    : path_(std::move(path)), overwrite_(overwrite) {
  refuse_existing();
  const std::filesystem::path target(path_), folder = target.has_parent_path() ? target.parent_path() : ".";
  std::error_code failed;
  const std::uintmax_t room = std::filesystem::space(folder, failed).available;
  if (!failed && room < static_cast<std::uintmax_t>(expected_bytes)) {
    fail(ErrorCode::kFile, "cannot write {}: it needs {}, but the disk has {} free", path_, bytes_text(expected_bytes),
         bytes_text(static_cast<int64_t>(room)));
  }
  draft_path_ =
      folder / fmt::format(".{}.{:08x}.part", target.filename().string().substr(0, 200), std::random_device()());
  descriptor_ = ::open(draft_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno("write", path_);
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

void PendingFile::refuse_existing() const {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) return;
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::kFile, "cannot write {}: it exists and is not a plain file", path_);
  if (!overwrite_) fail(ErrorCode::kFile, "{} exists; pass --overwrite (overwrite=True) to replace it", path_);
}

void PendingFile::write(int64_t offset, const void* from, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_with_errno("write", path_);
    done += std::max<ssize_t>(put, 0);
  }
}

void PendingFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) fail_with_errno("write", path_);
  refuse_existing();
  if (rename(draft_path_.c_str(), path_.c_str()) != 0) fail_with_errno("write", path_);
  draft_path_.clear();
}

}  // namespace voxelmill
