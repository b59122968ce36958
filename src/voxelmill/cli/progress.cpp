#include "voxelmill/cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "voxelmill/core/text.hpp"

namespace voxelmill::cli {

ProgressBar::ProgressBar(bool wanted) : shown_(wanted && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::update(int64_t done_bytes, int64_t total_bytes) {
  const auto now = std::chrono::steady_clock::now();
  if (done_bytes == 0 && started_ == decltype(started_)()) started_ = now;
  if (!shown_ || total_bytes == 0 || (now - drawn_ < std::chrono::milliseconds(100) && done_bytes < total_bytes))
    return;
  if (started_ == decltype(started_)()) started_ = now - std::chrono::milliseconds(10);
  drawn_ = now;
  constexpr int kCells = 30;
  const double share = static_cast<double>(done_bytes) / static_cast<double>(total_bytes);
  const double seconds = std::chrono::duration<double>(now - started_).count();
  std::string line =
      fmt::format("\r[{:{}}] {:3.0f}%", std::string(static_cast<size_t>(share * kCells), '#'), kCells, 100 * share);
  if (done_bytes > 0 && seconds > 0) {
    line += fmt::format("  {}/s  {} left", bytes_text(static_cast<int64_t>(static_cast<double>(done_bytes) / seconds)),
                        duration_text(seconds / share - seconds));
  }
  std::fputs((line + "\033[K").c_str(), stderr);
}

void ProgressBar::erase() const {
  if (shown_) std::fputs("\r\033[K", stderr);
}

std::string duration_text(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const int64_t whole = std::llround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace voxelmill::cli
