#include "voxelmill/device/queue.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/profile.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

// Per thread, since other threads may be using the same queue.
thread_local const Queue* recorded_queue = nullptr;
thread_local Recording* open_recording = nullptr;

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Lists the kernels that a run launches, so that the tests can tell that none was left out.
void log_launch(const Kernel& kernel) {
  static const std::string path = environment("VOXELMILL_LAUNCH_LOG");
  if (!path.empty() && !kernel.launched.exchange(true)) {
    std::ofstream(path, std::ios::app) << kernel.signature.name + "\n";
  }
}

}  // namespace

Array Queue::empty(DType dtype, Shape shape) {
  if (on_cpu()) return Array::empty(dtype, std::move(shape));
  const DeviceInfo& info = device_.info();
  const int64_t bytes = element_count(shape) * size_of(dtype);
  if (bytes > info.largest_array_bytes) {
    fail(ErrorCode::kMemory,
         "out of memory on {}: an array there can hold {}, and this one needs {}; keep it on the host, or use the cpu",
         info.id, bytes_text(info.largest_array_bytes), bytes_text(bytes));
  }
  std::shared_ptr<void> block = device_.memory_pool()->acquire(bytes, this);
  if (!block) {
    fail(ErrorCode::kMemory,
         "out of memory on {}: cannot allocate {} of its {}; set a lower memory limit, or use the cpu", info.id,
         bytes_text(bytes), bytes_text(info.memory_bytes));
  }
  void* handle = block.get();
  return {Memory{.handle = handle, .device = &device_, .owner = std::move(block), .opaque = !on_cuda()}, dtype,
          std::move(shape)};
}

Array Queue::zeros(DType dtype, Shape shape) {
  Array array = empty(dtype, std::move(shape));
  zero(array);
  return array;
}

Array Queue::staging(DType dtype, Shape shape) {
  Pool* pool = device_.pinned_pool();
  std::shared_ptr<void> block = pool == nullptr ? nullptr : pool->acquire(element_count(shape) * size_of(dtype) + 64);
  if (!block) return Array::empty(dtype, std::move(shape));
  void* handle = block.get();
  return {Memory{.handle = handle, .owner = std::move(block), .pinned = true}, dtype, std::move(shape)};
}

void Queue::launch(const Kernel& kernel, const Grid& grid, std::span<const Argument> arguments) {
  if (std::find(grid.groups.begin(), grid.groups.end(), 0) != grid.groups.end()) return;
  require(kernel.device == &device_, "kernel {} was built for {}, not {}", kernel.signature.name,
          kernel.device->info().id, device_.info().id);
  Launch prepared(kernel, grid, arguments);
  log_launch(kernel);
  if (!is_recording()) return run(prepared);
  open_recording->launches.push_back(std::move(prepared));
  for (const Argument& argument : arguments) {
    if (argument.array != nullptr) open_recording->arrays.push_back(*argument.array);
  }
}

void Queue::run(const Launch& launch) {
  Profile* profile = current_profile();
  profile == nullptr ? enqueue(launch) : profile->add(launch.kernel->signature.name, true, timed_seconds(launch));
}

bool Queue::is_recording() const { return recorded_queue == this; }

Recording Queue::record(const std::function<void()>& body) {
  require(recorded_queue == nullptr && !on_cpu(), "only launches on a GPU queue can be recorded, one set at a time");
  Recording recording;
  recorded_queue = this;
  open_recording = &recording;
  const std::shared_ptr<void> close(nullptr, [](void*) {
    recorded_queue = nullptr;
    open_recording = nullptr;
  });
  body();
  return recording;
}

void Queue::replay(Recording& recording) {
  if (recording.launches.empty()) return;
  if (current_profile() == nullptr) return enqueue(recording);
  for (const Launch& launch : recording.launches) run(launch);
}

void Queue::enqueue(Recording& recording) {
  for (const Launch& launch : recording.launches) enqueue(launch);
}

void Queue::synchronize() {
  finish();
  const std::lock_guard lock(mutex_);
  while (!uploads_.empty() && uploads_.front().first->done()) uploads_.pop_front();
}

TimedStage::TimedStage(Queue& queue, std::string_view name) : queue_(queue), name_(name) {
  if (current_profile() == nullptr) return;
  queue_.synchronize();
  started_seconds_ = now_seconds();
}

TimedStage::~TimedStage() {
  if (current_profile() == nullptr) return;
  try {
    queue_.synchronize();
    current_profile()->add(name_, false, now_seconds() - started_seconds_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device fails its next call too
  }
}

}  // namespace voxelmill
