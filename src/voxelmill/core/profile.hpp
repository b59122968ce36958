#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace voxelmill {

/// Time spent, by name, in order of first appearance. Safe from any thread.
class Profile {
 public:
  struct Entry {
    std::string name;
    bool is_kernel = false;  ///< A kernel's time comes from the device's clock, and is part of some stage's time.
    int64_t calls = 0;
    double seconds = 0;
  };

  void add(std::string_view name, bool is_kernel, double seconds);
  std::vector<Entry> entries() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace voxelmill
