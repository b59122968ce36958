#include "voxelmill/device/opencl/launch_chain.hpp"

namespace voxelmill::opencl {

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
