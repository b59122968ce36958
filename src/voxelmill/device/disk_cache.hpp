#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace voxelmill {

/// Compiled kernels on disk. An entry holds its whole key and a checksum, so a damaged entry or a clash of names is a
/// miss. Entries are written under another name and renamed. No failure here is an error: the kernel is compiled again.
class DiskCache {
 public:
  /// An empty folder turns the cache off.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}
  /// In $VOXELMILL_CACHE ("off" for none), or else voxelmill/ in $XDG_CACHE_HOME or ~/.cache.
  static DiskCache standard();

  /// `key` is everything that shapes the binary: source, flags, device and compiler.
  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& binary) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;
  std::filesystem::path folder_;
};

}  // namespace voxelmill
