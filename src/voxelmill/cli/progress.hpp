#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace voxelmill::cli {

/// One line on standard error, with the rate and the time left. It draws only on a terminal, and erases itself.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ~ProgressBar() { erase(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(int64_t done_bytes, int64_t total_bytes);
  void erase() const;

 private:
  bool shown_;
  std::chrono::steady_clock::time_point started_, drawn_;
};

/// Such as "0.42 s", "3:05" or "1:02:09".
std::string duration_text(double seconds);

}  // namespace voxelmill::cli
