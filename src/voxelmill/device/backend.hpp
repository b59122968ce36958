#pragma once
// What each backend gives the registry and interop.hpp.

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

struct DeviceSurvey {
  std::vector<DeviceInfo> devices;
  std::string absence;  ///< Why there are none, and the cure.
};

class DriverEvent : public Event {
 public:
  /// The CUevent or cl_event.
  virtual void* raw() const = 0;
};

/// Lists a device that was made around another library's context, so that open_device finds it by its id.
Device& register_adopted(void* context, void* id, const std::function<std::unique_ptr<Device>(int index)>& make);

namespace cuda {
std::unique_ptr<Event> wrap_event(void* handle, std::shared_ptr<void> owner);
}  // namespace cuda

namespace opencl {
/// These take over one reference.
std::unique_ptr<Queue> wrap_queue(Device& device, void* handle);
std::unique_ptr<Event> wrap_event(void* handle);
}  // namespace opencl

Device& cpu_device();
DeviceSurvey survey_cuda();
std::unique_ptr<Device> open_cuda(const DeviceInfo& info);
DeviceSurvey survey_opencl();
std::unique_ptr<Device> open_opencl(const DeviceInfo& info);

}  // namespace voxelmill
