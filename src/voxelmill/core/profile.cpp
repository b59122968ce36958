#include "voxelmill/core/profile.hpp"

#include <algorithm>

namespace voxelmill {

void Profile::add(std::string_view name, bool is_kernel, double seconds) {
  const std::lock_guard lock(mutex_);
  auto entry = std::find_if(entries_.begin(), entries_.end(),
                            [&](const Entry& known) { return known.name == name && known.is_kernel == is_kernel; });
  if (entry == entries_.end()) entry = entries_.insert(entry, {std::string(name), is_kernel});
  entry->calls += 1;
  entry->seconds += seconds;
}

std::vector<Profile::Entry> Profile::entries() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

}  // namespace voxelmill
