#include "voxelmill/io/bytes/ram_pages.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <cerrno>
#include <cstring>

namespace voxelmill {
namespace {

// Advice that older headers lack. Kernels before 6.1 refuse the second.
constexpr int kPopulateWrite = 23, kCollapse = 25;
constexpr int64_t kFewestPages = 4, kShortestRun = 64 << 10;

}  // namespace

std::unique_ptr<RamPages> RamPages::of(int descriptor, int64_t bytes) {
  const int64_t count = bytes / kPageBytes;
  struct statfs disk {};
  if (count < kFewestPages || fstatfs(descriptor, &disk) != 0 || disk.f_type != TMPFS_MAGIC) return nullptr;
  if (fallocate(descriptor, 0, bytes - 1, 1) != 0) return nullptr;
  std::unique_ptr<RamPages> file(new RamPages(count));
  void* reserved = mmap(nullptr, file->reserved_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return nullptr;
  void* start = file->reserved_ = reserved;
  size_t room = file->reserved_bytes();
  file->mapped_ = static_cast<char*>(std::align(kPageBytes, count * kPageBytes, start, room));
  if (mmap(start, count * kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    return nullptr;
  }
  return file;
}

RamPages::~RamPages() {
  if (reserved_ != nullptr) munmap(reserved_, reserved_bytes());
}

bool RamPages::make_huge(char* page) {
  if (refused_) return false;
  // The kernel collapses only a range that holds something.
  const bool made = madvise(page, 1, kPopulateWrite) == 0 && madvise(page, kPageBytes, kCollapse) == 0;
  if (!made && errno != EAGAIN) refused_ = true;
  return made;
}

bool RamPages::store(int64_t offset, const char* from, int64_t bytes) {
  const int64_t index = offset / kPageBytes;
  if (index >= std::ssize(pages_)) return false;
  char* start = mapped_ + index * kPageBytes;
  // Every writer of a page waits here, so none writes while the kernel replaces it.
  Page& page = pages_[index];
  std::call_once(page.asked, [&] {
    page.is_huge = make_huge(start);
    if (!page.is_huge || bytes < kShortestRun) madvise(start, kPageBytes, MADV_DONTNEED);
  });
  if (!page.is_huge || bytes < kShortestRun) return false;
  // Populating gives an error where a copy would raise SIGBUS.
  const bool present = madvise(start, kPageBytes, kPopulateWrite) == 0;
  if (present) std::memcpy(mapped_ + offset, from, bytes);
  // The file keeps the data. Left mapped, it would count as this process's memory.
  madvise(start, kPageBytes, MADV_DONTNEED);
  return present;
}

}  // namespace voxelmill
