#include "voxelmill/device/interop.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/cuda/cuda_device.hpp"
#include "voxelmill/device/opencl/opencl_device.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {
namespace {

using opencl::api;
using opencl::fact;

bool is_cuda(const Device& device) { return device.info().backend == Backend::kCuda; }

/// The handle, with a reference that is ours to release.
template <class Object>
Object take(const Foreign& object, cl_int (*retain)(Object)) {
  if (object.retain) opencl::check(retain(static_cast<Object>(object.handle)), "retain a handle");
  return static_cast<Object>(object.handle);
}

/// The first of the devices that a context lists, or `wanted` if it is among them.
cl_device_id device_in(cl_context context, cl_device_id wanted) {
  std::array<cl_device_id, 64> ids{};
  opencl::check(
      api().clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof ids, static_cast<void*>(ids.data()), nullptr),
      "query a context");
  require(wanted == nullptr || std::ranges::count(ids, wanted) > 0, "device is not one of those in context");
  return wanted != nullptr ? wanted : ids[0];
}

std::unique_ptr<Program> program_of(Device& device, const Signature& signature, void* program, void* kernel,
                                    const std::shared_ptr<void>& owner) {
  auto result = std::make_unique<Program>();
  result->name = signature.name;
  result->handle = std::shared_ptr<void>(owner, program);
  Kernel& only = result->kernels.emplace_back();
  only.signature = signature;
  only.device = &device;
  only.handle = kernel;
  return result;
}

}  // namespace

void check_foreign(const Device& device, const Foreign& object, std::string_view name,
                   const std::function<void*()>& context) {
  require(device.info().backend != Backend::kCpu, "device is cpu, which has no {} to adopt", name);
  require(object.handle != nullptr, "the handle of the {} is 0", name);
  require(is_cuda(device) || context() == handles_of(device).context,
          "the {} belongs to another context than that of {}; adopt its context first", name, device.info().id);
}

DeviceHandles handles_of(const Device& device) {
  if (const auto* card = dynamic_cast<const cuda::CudaDevice*>(&device)) {
    int number = 0;
    cuda::check(cuda::driver().cuDeviceGet(&number, device.info().index), "find a card");
    return {nullptr, reinterpret_cast<void*>(static_cast<intptr_t>(number)), card->context()};
  }
  const auto* own = dynamic_cast<const opencl::OpenClDevice*>(&device);
  if (own == nullptr) fail(ErrorCode::kArgument, "device is cpu, which has no handles; use cuda or opencl");
  return {fact<cl_platform_id>(api().clGetDeviceInfo, own->id(), CL_DEVICE_PLATFORM), own->id(), own->context()};
}

void* handle_of(const Event& event) {
  const auto* own = dynamic_cast<const DriverEvent*>(&event);
  return own == nullptr ? nullptr : own->raw();
}

Device& adopt_device(const DeviceHandles& handles, bool retain) {
  require(handles.platform != nullptr || handles.device != nullptr || handles.context != nullptr,
          "give the handle of a platform, a device or a context");
  auto* context = static_cast<cl_context>(handles.context);
  auto* id = static_cast<cl_device_id>(handles.device);
  if (context != nullptr) id = device_in(context, id);
  Device* found = nullptr;
  for (size_t index = 0; index < opencl::all_devices().size() && found == nullptr; ++index) {
    cl_device_id own = opencl::all_devices()[index];
    if (id != nullptr ? own != id : fact<void*>(api().clGetDeviceInfo, own, CL_DEVICE_PLATFORM) != handles.platform)
      continue;
    Device& device = open_device(fmt::format("opencl:{}", index));
    if (context == nullptr || handles_of(device).context == context) found = &device;
  }
  if (found == nullptr && context == nullptr)
    fail(ErrorCode::kArgument, "no OpenCL device has that platform or handle");
  if (found == nullptr) {
    found = &register_adopted(context, id, [&](int index) {
      const DeviceInfo info = opencl::describe(id, index);
      if (!info.problem.empty()) fail(ErrorCode::kDevice, "the context's device cannot be used: {}", info.problem);
      opencl::check(api().clRetainContext(context), "retain a context");
      return std::make_unique<opencl::OpenClDevice>(info, id, context);
    });
  }
  if (context != nullptr && !retain) api().clReleaseContext(context);
  return *found;
}

std::shared_ptr<Queue> adopt_queue(Device& device, const Foreign& queue) {
  if (is_cuda(device)) return {queue.owner, &device.queue(queue.handle)};
  const auto about = [&]<class Value>(Value, cl_uint what) {
    return fact<Value>(api().clGetCommandQueueInfo, queue.handle, what);
  };
  check_foreign(device, queue, "queue", [&] { return about(cl_context{}, CL_QUEUE_CONTEXT); });
  require(about(cl_device_id{}, CL_QUEUE_DEVICE) == handles_of(device).device,
          "the queue is for another device than {}", device.info().id);
  require((about(cl_bitfield{}, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
          "the queue runs out of order; it must run in order");
  return opencl::wrap_queue(device, take(queue, api().clRetainCommandQueue));
}

std::unique_ptr<Event> adopt_event(Device& device, const Foreign& event) {
  check_foreign(device, event, "event",
                [&] { return fact<void*>(api().clGetEventInfo, event.handle, CL_EVENT_CONTEXT); });
  return is_cuda(device) ? cuda::wrap_event(event.handle, event.owner)
                         : opencl::wrap_event(take(event, api().clRetainEvent));
}

Array adopt_buffer(Device& device, const Foreign& buffer, DType dtype, Shape shape) {
  check_foreign(device, buffer, "buffer",
                [&] { return fact<void*>(api().clGetMemObjectInfo, buffer.handle, CL_MEM_CONTEXT); });
  const auto bytes = static_cast<size_t>(element_count(shape) * size_of(dtype));
  Memory memory{.handle = buffer.handle, .device = &device, .owner = buffer.owner, .opaque = !is_cuda(device)};
  if (memory.opaque) {
    require(fact<cl_mem_object_type>(api().clGetMemObjectInfo, buffer.handle, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
            "the handle is of an image, not of a buffer");
    const auto size = fact<size_t>(api().clGetMemObjectInfo, buffer.handle, CL_MEM_SIZE);
    require(bytes <= size, "shape is {}, which takes {} bytes; the buffer has {}", to_text(shape), bytes, size);
    memory.owner = {take(buffer, api().clRetainMemObject), api().clReleaseMemObject};
  }
  return {std::move(memory), dtype, std::move(shape)};
}

std::unique_ptr<Program> adopt_kernel(Device& device, const Foreign& kernel, const Signature& signature) {
  check_foreign(device, kernel, "kernel",
                [&] { return fact<void*>(api().clGetKernelInfo, kernel.handle, CL_KERNEL_CONTEXT); });
  if (is_cuda(device)) return program_of(device, signature, nullptr, kernel.handle, kernel.owner);
  const auto count = fact<cl_uint>(api().clGetKernelInfo, kernel.handle, CL_KERNEL_NUM_ARGS);
  require(count == signature.parameters.size(), "the declaration has {} parameters, but the kernel has {}",
          signature.parameters.size(), count);
  return program_of(device, signature, fact<void*>(api().clGetKernelInfo, kernel.handle, CL_KERNEL_PROGRAM),
                    kernel.handle, {take(kernel, api().clRetainKernel), api().clReleaseKernel});
}

std::unique_ptr<Program> adopt_program(Device& device, const Foreign& program, const Signature& signature) {
  check_foreign(device, program, "program",
                [&] { return fact<void*>(api().clGetProgramInfo, program.handle, CL_PROGRAM_CONTEXT); });
  void* kernel = nullptr;
  if (is_cuda(device)) {
    const cuda::ContextScope scope(handles_of(device).context);
    const bool found = cuda::driver().cuModuleGetFunction(&kernel, program.handle, signature.name.c_str()) == 0;
    require(found, "the program has no kernel named '{}'", signature.name);
    return program_of(device, signature, program.handle, kernel, program.owner);
  }
  // A kernel keeps its program alive.
  cl_kernel made = api().clCreateKernel(static_cast<cl_program>(program.handle), signature.name.c_str(), nullptr);
  require(made != nullptr, "the program is not built, or has no kernel named '{}'", signature.name);
  const std::shared_ptr<void> release(made, api().clReleaseKernel);
  std::unique_ptr<Program> result = adopt_kernel(device, {made}, signature);
  if (!program.retain) api().clReleaseProgram(static_cast<cl_program>(program.handle));
  return result;
}

void wait_in_queue(Queue& queue, const Event& event) {
  void* handle = handle_of(event);
  if (handle == nullptr) return;
  require(!queue.on_cpu(), "a queue of the cpu cannot wait for an event of another device");
  if (queue.on_cuda()) {
    const cuda::ContextScope scope(handles_of(queue.device()).context);
    return cuda::check(cuda::driver().cuStreamWaitEvent(queue.handle(), handle, 0), "wait for an event");
  }
  auto* awaited = static_cast<cl_event>(handle);
  opencl::check(api().clEnqueueBarrierWithWaitList(static_cast<cl_command_queue>(queue.handle()), 1, &awaited, nullptr),
                "wait for an event");
}

}  // namespace voxelmill
