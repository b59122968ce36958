#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace voxelmill {

/// Keeps freed blocks for reuse: fresh device memory costs a driver call, and fresh host memory a fault a page.
/// Safe from any thread. A pool must outlive its blocks, so pools are made once and never destroyed.
class Pool {
 public:
  /// Returns null when memory is exhausted.
  using Allocate = std::function<void*(int64_t bytes)>;
  using Release = std::function<void(void* block, int64_t bytes)>;

  Pool(Allocate allocate, Release release, int64_t limit_bytes);

  /// A block of at least `bytes` that returns to the pool with its last owner, or null if there is no memory.
  /// A block is reused only under the same `tag`. With a queue as the tag, a block that is still being used by
  /// queued work goes only to later work of that queue.
  std::shared_ptr<void> acquire(int64_t bytes, const void* tag = nullptr);
  /// Idle blocks are released, oldest first, once they and the blocks in use together pass this size.
  void set_limit(int64_t bytes);
  void release_idle();
  int64_t idle_bytes();
  /// Held across a fork, so that the child finds the pool whole and free.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Block {
    void* handle;
    int64_t bytes;
    const void* tag;
  };

  Block take(int64_t bytes, const void* tag);
  void give_back(const Block& block);
  void shrink_to(int64_t bytes);

  Allocate allocate_;
  Release release_;
  std::mutex mutex_;
  std::list<Block> idle_;  // The most recently used comes first.
  int64_t limit_bytes_;
  int64_t held_bytes_ = 0;
};

}  // namespace voxelmill
