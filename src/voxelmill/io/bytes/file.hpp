#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "voxelmill/io/bytes/draft.hpp"
#include "voxelmill/io/bytes/stamp.hpp"

namespace voxelmill {

class RamPages;

/// Bytes that are read by offset, from any thread: a file, or what a compressed one holds. Failures name the path.
class Input {
 public:
  virtual ~Input() = default;
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  bool holds(int64_t offset, int64_t bytes) const {
    return offset >= 0 && bytes >= 0 && offset <= size_ && bytes <= size_ - offset;
  }
  /// Throws, saying that the file is truncated, unless it holds these bytes.
  void expect(int64_t offset, int64_t bytes) const;
  void read(int64_t offset, void* into, int64_t bytes) const;
  std::string text(int64_t offset, int64_t bytes) const;
  /// The first `bytes`, or all there are.
  std::string head(int64_t bytes) const { return text(0, bytes < size_ ? bytes : size_); }

 protected:
  explicit Input(std::string path) : path_(std::move(path)) {}
  virtual void fill(int64_t offset, char* into, int64_t bytes) const = 0;

  int64_t size_ = 0;

 private:
  std::string path_;
};

using InputPtr = std::shared_ptr<const Input>;

class InputFile final : public Input {
 public:
  explicit InputFile(std::string path);
  ~InputFile() override;

  /// As it was when it was opened.
  const FileStamp& stamp() const { return stamp_; }
  /// Throws if it has been written to since. Call it after reading.
  void check_unchanged() const;
  /// Whether a writer holds the lock that HDF5 takes.
  bool is_locked() const;

 private:
  void fill(int64_t offset, char* into, int64_t bytes) const override;

  int descriptor_ = -1;
  FileStamp stamp_;
};

/// An output that is written beside its target, by offset and from any thread, and renamed when it is whole
/// and on the disk. Destroyed before commit(), it leaves nothing. What it replaces keeps its permissions and links.
class PendingFile {
 public:
  /// Refuses an existing target unless `overwrite` is set, and a disk with less room than `expected_bytes`.
  PendingFile(const std::string& path, bool overwrite, int64_t expected_bytes = 0);

  const std::string& path() const { return path_; }
  /// For a library that must open the file itself.
  const std::string& draft_path() const { return draft_.path(); }
  /// Says, before threads write, that the file will be at least this long. A RAM disk is then filled much faster.
  void will_reach(int64_t bytes);
  void write(int64_t offset, const void* from, int64_t bytes) const;
  void write(int64_t offset, std::string_view text) const { write(offset, text.data(), std::ssize(text)); }
  /// Starts the disk on what a library has written. `write` does that by itself.
  void start_flush() const;
  /// All of commit() but the rename.
  void flush();
  void commit();

 private:
  std::string path_;  ///< With links followed.
  bool overwrite_;
  Draft draft_;
  std::shared_ptr<RamPages> ram_;
};

/// The same for a folder, which replaces an earlier one in a single step.
class PendingFolder {
 public:
  /// Returns an entry of a folder that is no part of a dataset of the kind being written, or "".
  using FindStranger = std::function<std::string(const std::string& folder)>;

  /// Even with `overwrite`, refuses to replace a folder that holds a stranger.
  PendingFolder(const std::string& path, bool overwrite, FindStranger find_stranger, int64_t expected_bytes = 0);

  const std::string& path() const { return path_; }
  const std::string& draft_path() const { return draft_.path(); }
  /// Writes a whole file, making the folders in its name. Called from any thread.
  void write(const std::string& name, std::string_view content) const;
  void commit();
  /// Puts a finished folder of the same file system in the target's place, instead of the draft.
  void commit_from(const std::string& folder) const;

 private:
  std::string path_;
  bool overwrite_;
  FindStranger find_stranger_;
  Draft draft_;
};

/// Whether a file of this name is one that Windows or macOS leaves in any folder that is looked at.
bool is_desktop_litter(std::string_view name);
/// A path without its final slashes.
std::string without_slash(std::string path);

}  // namespace voxelmill
