#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/cuda/cuda_device.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill::cuda {
namespace {

class CudaEvent : public DriverEvent {
 public:
  CudaEvent(Handle borrowed, std::shared_ptr<void> owner) : event_(borrowed), owner_(std::move(owner)) {}
  CudaEvent(Handle context, Handle stream, bool timed) : context_(context) {
    const ContextScope scope(context_);
    check(driver().cuEventCreate(&event_, timed ? 0 : kNoTiming), "make an event");
    const Result recorded = driver().cuEventRecord(event_, stream);
    if (recorded != 0) driver().cuEventDestroy_v2(event_);
    check(recorded, "record an event");
  }
  ~CudaEvent() override {
    if (context_ == nullptr) return;
    const ContextScope scope(context_);
    driver().cuEventDestroy_v2(event_);
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  void wait() override { check(driver().cuEventSynchronize(event_), "finish its work"); }
  bool done() override { return driver().cuEventQuery(event_) != kNotReady; }
  Handle raw() const override { return event_; }

 private:
  Handle context_ = nullptr;  // Null if the event is another library's.
  Handle event_ = nullptr;
  std::shared_ptr<void> owner_;
};

std::vector<void*> arguments_of(const Launch& launch) {
  std::vector<void*> arguments;
  arguments.reserve(launch.slots.size());
  for (const Launch::Slot& slot : launch.slots) arguments.push_back(const_cast<std::byte*>(&launch.bytes[slot.offset]));
  return arguments;
}

Result launch_on(Handle stream, const Launch& launch) {
  const auto& [groups, size] = launch.grid;
  return driver().cuLaunchKernel(launch.kernel->handle, groups[0], groups[1], groups[2], size[0], size[1], size[2],
                                 launch.local_bytes, stream, arguments_of(launch).data(), nullptr);
}

/// Built node by node. Capturing a stream would fail, and fail the other too, if another thread waited for the device.
std::shared_ptr<void> make_graph(Handle context, const Recording& recording) {
  const Driver& api = driver();
  Handle graph = nullptr, last = nullptr, runnable = nullptr;
  check(api.cuGraphCreate(&graph, 0), "build a graph");
  const std::shared_ptr<void> destroy(graph, api.cuGraphDestroy);
  for (const Launch& launch : recording.launches) {
    std::vector<void*> arguments = arguments_of(launch);
    KernelNode node{launch.kernel->handle, {},     {}, static_cast<unsigned>(launch.local_bytes),
                    arguments.data(),      nullptr};
    for (size_t axis = 0; axis < 3; ++axis) {
      node.groups[axis] = launch.grid.groups[axis];
      node.group_size[axis] = launch.grid.group_size[axis];
    }
    Handle before = last;
    check(api.cuGraphAddKernelNode(&last, graph, &before, before == nullptr ? 0 : 1, &node), "build a graph");
  }
  check(api.cuGraphInstantiateWithFlags(&runnable, graph, 0), "build a graph");
  return {runnable, [context](void* built) {
            const ContextScope scope(context);
            driver().cuGraphExecDestroy(built);
          }};
}

class CudaQueue : public Queue {
 public:
  CudaQueue(CudaDevice& device, Handle stream) : Queue(device), context_(device.context()), stream_(stream) {}

  void* handle() const override { return stream_; }
  std::unique_ptr<Event> mark() override { return std::make_unique<CudaEvent>(context_, stream_, false); }

  double timed_seconds(const Launch& launch) override {
    const CudaEvent before(context_, stream_, true);
    enqueue(launch);
    CudaEvent after(context_, stream_, true);
    after.wait();
    const ContextScope scope(context_);
    float milliseconds = 0;
    check(driver().cuEventElapsedTime(&milliseconds, before.raw(), after.raw()), "time a kernel");
    return milliseconds / 1e3;
  }

 private:
  void enqueue(const Launch& launch) override {
    const ContextScope scope(context_);
    const Result result = launch_on(stream_, launch);
    if (result != 0) check(result, ("launch kernel " + launch.kernel->signature.name).c_str());
  }

  void enqueue(Recording& recording) override {
    const ContextScope scope(context_);
    if (!recording.graph) recording.graph = make_graph(context_, recording);
    check(driver().cuGraphLaunch(recording.graph.get(), stream_), "launch a graph");
  }

  void transfer(const Array& from, const Array& to) override {
    const ContextScope scope(context_);
    const auto source = reinterpret_cast<Address>(from.data()), target = reinterpret_cast<Address>(to.data());
    const Driver& api = driver();
    check(from.on_host() ? api.cuMemcpyHtoDAsync_v2(target, from.data(), from.bytes(), stream_)
          : to.on_host() ? api.cuMemcpyDtoHAsync_v2(to.data(), source, from.bytes(), stream_)
                         : api.cuMemcpyDtoDAsync_v2(target, source, from.bytes(), stream_),
          "copy memory");
    if (to.on_host() && !to.memory().pinned) finish();
  }

  void finish() override {
    const ContextScope scope(context_);
    check(driver().cuStreamSynchronize(stream_), "finish its work");
  }

  Handle context_;
  Handle stream_;
};

}  // namespace

std::unique_ptr<Queue> CudaDevice::make_queue(bool shared, void* stream) {
  const ContextScope scope(context_);
  if (!shared) check(driver().cuStreamCreate(&stream, kNonBlocking), "make a stream");
  return std::make_unique<CudaQueue>(*this, stream);
}

std::unique_ptr<Event> wrap_event(void* handle, std::shared_ptr<void> owner) {
  return std::make_unique<CudaEvent>(handle, std::move(owner));
}

}  // namespace voxelmill::cuda
