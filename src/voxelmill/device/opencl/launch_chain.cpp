#include "voxelmill/device/opencl/launch_chain.hpp"

#include <array>
#include <charconv>

namespace voxelmill::opencl {

bool LaunchChain::is_needed(cl_device_id id) {
  std::array<char, 256> platform{}, version{};
  api().clGetPlatformInfo(fact<cl_platform_id>(api().clGetDeviceInfo, id, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME,
                          platform.size() - 1, platform.data(), nullptr);
  api().clGetDeviceInfo(id, CL_DRIVER_VERSION, version.size() - 1, version.data(), nullptr);
  int major = 0;
  std::from_chars(version.data(), version.data() + version.size(), major);
  return std::string_view(platform.data()) == "Portable Computing Language" && major < 6;
}

cl_int LaunchChain::append(const std::string& name, const Enqueue& enqueue, cl_event* event) {
  const std::lock_guard lock(mutex_);
  cl_event& last = last_[name];
  cl_event next = nullptr;
  const cl_int status = enqueue(last == nullptr ? std::span<const cl_event>() : std::span(&last, 1), &next);
  if (status != CL_SUCCESS) return status;
  if (last != nullptr) api().clReleaseEvent(last);
  last = next;
  if (event == nullptr) return status;
  *event = next;
  return api().clRetainEvent(next);
}

}  // namespace voxelmill::opencl
