#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/opencl/opencl_device.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill::opencl {
namespace {

class OpenClEvent : public DriverEvent {
 public:
  OpenClEvent() = default;
  ~OpenClEvent() override {
    if (handle != nullptr) api().clReleaseEvent(handle);
  }
  OpenClEvent(const OpenClEvent&) = delete;
  OpenClEvent& operator=(const OpenClEvent&) = delete;

  void* raw() const override { return handle; }
  void wait() override { check(api().clWaitForEvents(1, &handle), "finish its work"); }

  bool done() override {
    cl_int status = CL_COMPLETE;
    api().clGetEventInfo(handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status <= CL_COMPLETE;
  }

  cl_ulong nanoseconds(cl_profiling_info when) const {
    cl_ulong time = 0;
    check(api().clGetEventProfilingInfo(handle, when, sizeof time, &time, nullptr), "time a kernel");
    return time;
  }

  cl_event handle = nullptr;
};

class OpenClQueue : public Queue {
 public:
  /// Takes over one reference to `adopted`.
  OpenClQueue(Device& device, cl_command_queue adopted) : Queue(device), queue_(adopted) {}
  explicit OpenClQueue(OpenClDevice& device) : Queue(device) {
    cl_int status = 0;
    queue_ = api().clCreateCommandQueue(device.context(), device.id(), CL_QUEUE_PROFILING_ENABLE, &status);
    check(status, "make a queue");
  }

  ~OpenClQueue() override {
    api().clFinish(queue_);
    api().clReleaseCommandQueue(queue_);
  }
  OpenClQueue(const OpenClQueue&) = delete;
  OpenClQueue& operator=(const OpenClQueue&) = delete;

  void* handle() const override { return queue_; }

  std::unique_ptr<Event> mark() override {
    auto event = std::make_unique<OpenClEvent>();
    check(api().clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &event->handle), "mark a queue");
    api().clFlush(queue_);
    return event;
  }

  double timed_seconds(const Launch& launch) override {
    OpenClEvent event;
    start(launch, &event.handle);
    event.wait();
    return 1e-9 * static_cast<double>(event.nanoseconds(CL_PROFILING_COMMAND_END) -
                                      event.nanoseconds(CL_PROFILING_COMMAND_START));
  }

 private:
  void start(const Launch& launch, cl_event* event) {
    auto* kernel = static_cast<cl_kernel>(launch.kernel->handle);
    std::array<size_t, 3> threads{}, group{};
    for (size_t axis = 0; axis < 3; ++axis) {
      group[axis] = launch.grid.group_size[axis];
      threads[axis] = launch.grid.groups[axis] * group[axis];
    }
    const std::lock_guard lock(launch.kernel->mutex);
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i < launch.slots.size() && status == CL_SUCCESS; ++i) {
      const auto [offset, size] = launch.slots[i];
      status = api().clSetKernelArg(kernel, i, size, offset == Launch::kLocalSlot ? nullptr : &launch.bytes[offset]);
    }
    const auto submit = [&](std::span<const cl_event> awaited, cl_event* own) {
      return api().clEnqueueNDRangeKernel(queue_, kernel, 3, nullptr, threads.data(), group.data(), awaited.size(),
                                          awaited.data(), own);
    };
    if (status == CL_SUCCESS) {
      LaunchChain* chain = static_cast<OpenClDevice&>(device()).launch_chain();
      status = chain == nullptr ? submit({}, event) : chain->append(launch.kernel->signature.name, submit, event);
    }
    if (status != CL_SUCCESS) check(status, ("launch kernel " + launch.kernel->signature.name).c_str());
  }

  void enqueue(const Launch& launch) override { start(launch, nullptr); }

  void transfer(const Array& from, const Array& to) override {
    auto* source = static_cast<cl_mem>(from.memory().handle);
    auto* target = static_cast<cl_mem>(to.memory().handle);
    const cl_bool wait = from.memory().pinned || to.memory().pinned ? CL_FALSE : CL_TRUE;
    const size_t size = from.bytes();
    check(
        from.on_host()
            ? api().clEnqueueWriteBuffer(queue_, target, wait, to.offset(), size, from.data(), 0, nullptr, nullptr)
        : to.on_host()
            ? api().clEnqueueReadBuffer(queue_, source, wait, from.offset(), size, to.data(), 0, nullptr, nullptr)
            : api().clEnqueueCopyBuffer(queue_, source, target, from.offset(), to.offset(), size, 0, nullptr, nullptr),
        "copy memory");
    api().clFlush(queue_);
  }

  void finish() override { check(api().clFinish(queue_), "finish its work"); }

  cl_command_queue queue_ = nullptr;
};

}  // namespace

std::unique_ptr<Queue> OpenClDevice::make_queue(bool, void*) { return std::make_unique<OpenClQueue>(*this); }

std::unique_ptr<Queue> wrap_queue(Device& device, void* handle) {
  return std::make_unique<OpenClQueue>(device, static_cast<cl_command_queue>(handle));
}

std::unique_ptr<Event> wrap_event(void* handle) {
  auto event = std::make_unique<OpenClEvent>();
  event->handle = static_cast<cl_event>(handle);
  return event;
}

}  // namespace voxelmill::opencl
