#pragma once

#include <future>

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// Compiles programs on threads of their own, while the first tile is read. On a first run a step would otherwise wait
/// for each in turn. An error shows when the program is used.
class EarlyCompile {
 public:
  /// As Queue::kernel names it. It does nothing on the CPU.
  void start(const Queue& queue, const std::string& file, const Defines& defines = {}) {
    if (queue.on_cpu() || queue.device().knows_program(file, defines)) return;
    running_.push_back(
        std::async(std::launch::async, [&device = queue.device(), file, defines] { device.program(file, defines); }));
  }

 private:
  std::vector<std::future<void>> running_;  ///< Destroying one waits for it.
};

}  // namespace voxelmill
