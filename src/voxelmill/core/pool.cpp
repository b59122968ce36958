#include "voxelmill/core/pool.hpp"

#include <algorithm>
#include <bit>

#include "voxelmill/core/box.hpp"

namespace voxelmill {
namespace {

constexpr size_t kMostIdleBlocks = 2048;

/// Sixteen sizes to each doubling, so that near sizes share blocks and at most 6% is wasted.
int64_t size_class(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  return round_up(std::max<int64_t>(bytes, 1), std::max<int64_t>(step, 512));
}

}  // namespace

Pool::Pool(Allocate allocate, Release release, int64_t limit_bytes)
    : allocate_(std::move(allocate)), release_(std::move(release)), limit_bytes_(limit_bytes) {}

std::shared_ptr<void> Pool::acquire(int64_t bytes, const void* tag) {
  const Block block = take(size_class(bytes), tag);
  if (block.handle == nullptr) return nullptr;
  return {block.handle, [this, block](void*) { give_back(block); }};
}

Pool::Block Pool::take(int64_t bytes, const void* tag) {
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    if (block->tag != tag || block->bytes < bytes || block->bytes > bytes + bytes / 4) continue;
    if (best == idle_.end() || block->bytes < best->bytes) best = block;
    if (block->bytes == bytes) break;
  }
  if (best != idle_.end()) {
    const Block block = *best;
    idle_.erase(best);
    return block;
  }
  shrink_to(limit_bytes_ - bytes);
  void* handle = allocate_(bytes);
  if (handle == nullptr) {
    shrink_to(0);
    handle = allocate_(bytes);
  }
  if (handle != nullptr) held_bytes_ += bytes;
  return {handle, bytes, tag};
}

void Pool::give_back(const Block& block) {
  const std::lock_guard lock(mutex_);
  idle_.push_front(block);
  shrink_to(limit_bytes_);
}

void Pool::shrink_to(int64_t bytes) {
  while (!idle_.empty() && (held_bytes_ > bytes || idle_.size() > kMostIdleBlocks)) {
    release_(idle_.back().handle, idle_.back().bytes);
    held_bytes_ -= idle_.back().bytes;
    idle_.pop_back();
  }
}

void Pool::set_limit(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_bytes_ = bytes;
  shrink_to(bytes);
}

int64_t Pool::idle_bytes() {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const Block& block : idle_) bytes += block.bytes;
  return bytes;
}

void Pool::release_idle() {
  const std::lock_guard lock(mutex_);
  shrink_to(0);
}

}  // namespace voxelmill
