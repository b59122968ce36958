#pragma once
// Raw handles, out to other libraries and in from them. docs/kernels.md has the table of who owns what.
//
// A handle that is given out stays ours, and is valid while its object lives. A handle cannot be checked: one that is
// not what it is said to be may crash the process.

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// Another library's object.
struct Foreign {
  void* handle = nullptr;
  /// OpenCL counts references. If set, we add one of our own; if not, the caller's becomes ours. Either way we release
  /// one when done, and none if the object is refused.
  bool retain = true;
  /// CUDA counts none, and we never destroy the object. This is kept for as long as we use it.
  std::shared_ptr<void> owner;
};

struct DeviceHandles {
  void* platform = nullptr;  ///< cl_platform_id; null on CUDA.
  void* device = nullptr;    ///< cl_device_id, or the CUdevice as a number.
  void* context = nullptr;   ///< cl_context, or the card's primary CUcontext.
};

DeviceHandles handles_of(const Device& device);
/// The CUevent or cl_event.
void* handle_of(const Event& event);
/// The OpenCL device that the handles given name: the first of the platform or context, if `device` is null. With
/// another library's context it is a new device, numbered after the machine's own, and the context is kept for good.
Device& adopt_device(const DeviceHandles& handles, bool retain = true);

/// A CUstream, or a cl_command_queue that runs in order.
std::shared_ptr<Queue> adopt_queue(Device& device, const Foreign& queue);
std::unique_ptr<Event> adopt_event(Device& device, const Foreign& event);
/// A CUDA device pointer, or a cl_mem buffer, as a C-ordered array.
Array adopt_buffer(Device& device, const Foreign& buffer, DType dtype, Shape shape);
/// The kernel `signature.name` of a CUmodule or a built cl_program.
std::unique_ptr<Program> adopt_program(Device& device, const Foreign& program, const Signature& signature);
/// A CUfunction or cl_kernel, as a program of that one kernel.
std::unique_ptr<Program> adopt_kernel(Device& device, const Foreign& kernel, const Signature& signature);

/// Makes the queue's later work wait for an event of the same device. The caller does not wait.
void wait_in_queue(Queue& queue, const Event& event);
/// Throws unless `device` has handles and `object` has one. For OpenCL, `context` gives the object's context, which
/// must be the device's.
void check_foreign(const Device& device, const Foreign& object, std::string_view name,
                   const std::function<void*()>& context);

}  // namespace voxelmill
