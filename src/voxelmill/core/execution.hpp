#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Profile;

/// Where and how a call runs. Nothing here changes what is computed.
struct Execution {
  /// "auto", "cpu", "cuda[:n]" or "opencl[:n]". "auto" is the device that holds the input, or else the one expected
  /// to finish first. A named device is used or the call fails.
  std::string device = "auto";
  /// Receives the result if set. It needs the result's shape and type, may have any strides and may be the input.
  Array out;
  /// Working memory, apart from the caller's own arrays. 0 is a quarter of the host's or half of the device's.
  int64_t memory_bytes = 0;
  /// 0 is every core that the process may use.
  int threads = 0;
  /// The CUDA stream in whose order arrays on a device are read and written. Null is the default stream.
  void* stream = nullptr;
  /// Asked now and then on the calling thread. True ends the call with ErrorCode::kCancelled.
  std::function<bool()> should_stop;
  /// Called on the calling thread with the bytes of output done so far, and in all.
  std::function<void(int64_t done, int64_t total)> on_progress;
  /// Called on any thread, one call at a time.
  std::function<void(const std::string& message)> on_warning;
  /// Receives the time of each stage and kernel. Stages then run one at a time, so the call is slower.
  Profile* profile = nullptr;
};

}  // namespace voxelmill
