#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace voxelmill {

/// A file that is read by offset, from any thread. Every failure names the path.
class InputFile {
 public:
  explicit InputFile(std::string path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  int descriptor() const { return descriptor_; }
  /// Throws, saying that the file is truncated, unless it holds these bytes.
  void expect(int64_t offset, int64_t bytes) const;
  void read(int64_t offset, void* into, int64_t bytes) const;
  std::string text(int64_t offset, int64_t bytes) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// An output that is written beside its target, by offset and from any thread, and renamed when whole.
/// Destroyed before commit(), it leaves nothing.
class PendingFile {
 public:
  /// Refuses an existing target unless `overwrite` is set, and a disk with less room than `expected_bytes`.
  PendingFile(std::string path, bool overwrite, int64_t expected_bytes = 0);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  void write(int64_t offset, const void* from, int64_t bytes) const;
  void write(int64_t offset, std::string_view text) const { write(offset, text.data(), std::ssize(text)); }
  void commit();

 private:
  void refuse_existing() const;

  std::string path_;
  std::string draft_path_;
  bool overwrite_;
  int descriptor_ = -1;
};

}  // namespace voxelmill
