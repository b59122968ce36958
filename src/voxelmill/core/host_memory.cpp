#include "voxelmill/core/host_memory.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "voxelmill/core/control_groups.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kMappedFrom = int64_t{1} << 20;

void* allocate_block(int64_t bytes) {
  if (bytes < kMappedFrom) return std::aligned_alloc(kAlignment, bytes);
  // The kernel would promise the memory and kill the process on touching it.
  if (bytes > host_memory_bytes()) return nullptr;
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void release_block(void* block, int64_t bytes) {
  if (bytes < kMappedFrom) {
    std::free(block);
  } else {
    munmap(block, bytes);
  }
}

}  // namespace

int64_t host_memory_bytes() {
  static const int64_t bytes = std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), group_memory_limit());
  return bytes;
}

Pool& host_pool() {
  static Pool* const pool =
      new Pool(allocate_block, release_block, std::min(host_memory_bytes() / 8, int64_t{8} << 30));
  [[maybe_unused]] static const int kAtFork =
      pthread_atfork([] { pool->mutex().lock(); }, [] { pool->mutex().unlock(); }, [] { pool->mutex().unlock(); });
  return *pool;
}

Memory allocate_host(int64_t bytes) {
#if defined(__SANITIZE_ADDRESS__)
  // Blocks that are reused or rounded up would hide overruns from the sanitizer.
  const int64_t size = round_up(bytes, kAlignment) + kAlignment;
  std::shared_ptr<void> block(bytes > host_memory_bytes() ? nullptr : std::aligned_alloc(kAlignment, size), std::free);
#else
  std::shared_ptr<void> block = host_pool().acquire(bytes + kAlignment);
#endif
  if (!block) {
    fail(ErrorCode::kMemory, "out of memory: cannot allocate {} on a host with {}; work from file to file, or on less",
         bytes_text(bytes), bytes_text(host_memory_bytes()));
  }
  void* address = block.get();
  return {.handle = address, .owner = std::move(block)};
}

}  // namespace voxelmill
