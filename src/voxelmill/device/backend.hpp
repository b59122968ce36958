#pragma once
// What each backend gives the registry.

#include "voxelmill/device/device.hpp"

namespace voxelmill {

struct Survey {
  std::vector<DeviceInfo> devices;
  std::string absence;  ///< Why there are none, and the cure.
};

Device& cpu_device();
Survey survey_cuda();
std::unique_ptr<Device> open_cuda(const DeviceInfo& info);
Survey survey_opencl();
std::unique_ptr<Device> open_opencl(const DeviceInfo& info);

}  // namespace voxelmill
