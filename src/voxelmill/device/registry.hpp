#pragma once

#include <future>
#include <string>
#include <vector>

#include "voxelmill/device/device.hpp"

namespace voxelmill {

/// Every device of the machine, the CPU first. One that is present but unusable has its `problem` set.
/// This starts the drivers.
std::vector<DeviceInfo> devices();

/// The device named "cpu", "cuda[:n]" or "opencl[:n]". Throws, with the cause and the cure, if it cannot be used.
/// OpenCL devices are numbered with discrete GPUs first, and then integrated ones.
Device& open_device(std::string_view name);

/// Hands the idle memory of every pool back to the system and the drivers, for other libraries to use.
void release_memory();

/// How large a job is, as far as the choice of a device goes.
struct JobSize {
  double core_seconds = 0;   ///< A rough time on one CPU core.
  int64_t moved_bytes = 0;   ///< What would cross the link to a GPU, both ways.
  Device* holder = nullptr;  ///< The device that holds the input, or null for the host.
};

struct DeviceChoice {
  Device& device;
  std::string reason;
};

/// Resolves Execution::device. "auto" depends on the machine and the job alone, never on earlier calls, and leaves the
/// GPU drivers unstarted for a small job. It never picks an OpenCL CPU driver, which is slower than the cpu device.
DeviceChoice choose_device(std::string_view name, const JobSize& job);
/// Starts the driver of that device on another thread, as a GPU's takes half a second. An error shows when the device
/// is used. The calling thread's Job must outlive the result, whose destructor waits.
[[nodiscard]] std::future<void> start_device(std::string name, const JobSize& job);

}  // namespace voxelmill
