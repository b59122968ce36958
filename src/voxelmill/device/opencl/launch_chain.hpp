#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "voxelmill/device/opencl/api.hpp"

namespace voxelmill::opencl {

/// Makes each launch wait for the last one of the same kernel, on whichever queue that was.
///
/// PoCL before version 6 miscounts the users of a kernel's code when two launches of different sizes overlap, and
/// aborts the process. It tells kernels apart by source and name, so they are chained by name and not by handle.
class LaunchChain {
 public:
  /// Enqueues a launch after some events, gives its own event, and returns the driver's status.
  using Enqueue = std::function<cl_int(std::span<const cl_event> awaited, cl_event* event)>;

  /// If `event` is not null, it gets a reference of its own to the launch's event.
  cl_int append(const std::string& name, const Enqueue& enqueue, cl_event* event);

 private:
  std::mutex mutex_;
  std::map<std::string, cl_event> last_;  // Devices live as long as the process, and so do these.
};

}  // namespace voxelmill::opencl
