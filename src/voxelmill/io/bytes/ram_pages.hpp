#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace voxelmill {

/// A file on a RAM disk (tmpfs), filled through huge pages. Plain writes take turns at one lock and allocate 4 KiB at
/// a time, which bounds a file at 2 to 3 GB/s however many threads write it.
class RamPages {
 public:
  static constexpr int64_t kPageBytes = 2 << 20;

  /// Makes the file at least `bytes` long. Null if it is small, is on another kind of disk, or cannot be mapped.
  static std::unique_ptr<RamPages> of(int descriptor, int64_t bytes);
  ~RamPages();
  RamPages(const RamPages&) = delete;
  RamPages& operator=(const RamPages&) = delete;

  /// Stores bytes that lie within one page, from any thread. If it returns false, write them the plain way, which also
  /// reports a full disk.
  bool store(int64_t offset, const char* from, int64_t bytes);

 private:
  struct Page {
    std::once_flag asked;
    bool is_huge = false;
  };

  explicit RamPages(int64_t count) : pages_(count) {}
  size_t reserved_bytes() const { return (pages_.size() + 1) * kPageBytes; }
  bool make_huge(char* page);

  std::vector<Page> pages_;
  void* reserved_ = nullptr;  ///< Address space with room to align `mapped_`.
  char* mapped_ = nullptr;
  std::atomic<bool> refused_ = false;
};

}  // namespace voxelmill
