#pragma once
// Images that are kept in many files, of which only a few are open at a time.

#include <list>
#include <mutex>

#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// The parts that were used last, by number. Safe on any thread.
template <class Part>
class PartCache {
 public:
  explicit PartCache(std::function<Part(int64_t)> open) : open_(std::move(open)) {}

  std::shared_ptr<const Part> operator[](int64_t number) {
    std::unique_lock lock(mutex_);
    for (auto entry = kept_.begin(); entry != kept_.end(); ++entry) {
      if (entry->first != number) continue;
      kept_.splice(kept_.begin(), kept_, entry);
      return entry->second;
    }
    lock.unlock();
    auto part = std::make_shared<const Part>(open_(number));
    lock.lock();
    kept_.emplace_front(number, part);
    if (kept_.size() > kMostKept) kept_.pop_back();
    return part;
  }

 private:
  static constexpr size_t kMostKept = 8;

  std::function<Part(int64_t)> open_;
  std::mutex mutex_;
  std::list<std::pair<int64_t, std::shared_ptr<const Part>>> kept_;
};

/// Whether the first axis is I, T or Z, and no axis of a frame.
bool has_frame_axis(const Layout& layout);

/// Joins parts along their first axis if they have such a one, and otherwise along a new axis I. Every part is opened
/// at once, and one of another size or type is named. With `salvage`, the stack ends at the first damaged part.
/// `frames` gets each part's length.
Stored joined_parts(const std::vector<std::string>& names, const std::function<Stored(int64_t, bool salvage)>& open,
                    bool salvage, Shape* frames = nullptr);

/// The order in which people number things: frame_9 comes before frame_10, whatever the case.
bool naturally_before(std::string_view first, std::string_view second);

}  // namespace voxelmill
