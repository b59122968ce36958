#pragma once

#include <cstdint>
#include <string>

namespace voxelmill {

/// What tells one state of a file from another, without reading it.
struct FileStamp {
  std::string path;
  int64_t size = -1;  ///< -1 if there is no such file.
  uint64_t inode = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  ///< Also follows renames and permissions, and cannot be set back.

  static FileStamp of(const std::string& path);
  static FileStamp of(const std::string& path, int descriptor);

  /// Whether both stand for the same content of the same file.
  bool operator==(const FileStamp& other) const {
    return size == other.size && inode == other.inode && modified_ns == other.modified_ns;
  }
  /// Throws unless the path still leads to this state.
  void check() const;
};

[[noreturn]] void refuse_changed(const std::string& path);

/// The time from which on a file near `path` counts as changed: now, or a little later on a network, whose server has a
/// clock of its own.
int64_t watch_from_ns(const std::string& path);

}  // namespace voxelmill
