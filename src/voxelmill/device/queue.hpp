#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "voxelmill/device/device.hpp"

namespace voxelmill {

/// A point in a queue's work.
class Event {
 public:
  virtual ~Event() = default;
  virtual void wait() = 0;
  virtual bool done() = 0;
};

/// Launches kept for replay, with the arrays they use. On CUDA a replay is one graph launch.
struct Recording {
  std::vector<Launch> launches;
  std::vector<Array> arrays;
  std::shared_ptr<void> graph;
};

/// Work on one device, done in the order given. Calls return before the work is done unless they say otherwise; on
/// the CPU, whose arrays are host arrays, everything is done at once. Safe from any thread.
///
/// An array from `empty` may be dropped while this queue still uses it. Before another queue uses it, synchronize
/// this one, and synchronize the other before dropping it.
class Queue {
 public:
  virtual ~Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  Device& device() const { return device_; }
  bool on_cpu() const { return device_.info().backend == Backend::kCpu; }
  bool on_cuda() const { return device_.info().backend == Backend::kCuda; }
  /// Whether `array` lies in this queue's memory.
  bool holds(const Array& array) const { return on_cpu() ? array.on_host() : array.device() == &device_; }
  /// The CUstream or cl_command_queue.
  virtual void* handle() const = 0;

  /// Pooled, uninitialised, C-ordered memory on the device.
  Array empty(DType dtype, Shape shape);
  Array zeros(DType dtype, Shape shape);
  /// Host memory that the device reaches at full speed. Once given to `copy` as the source, leave it unchanged.
  Array staging(DType dtype, Shape shape);
  /// Zeroes a contiguous array.
  void zero(const Array& array);

  /// Copies between arrays of one shape and type that do not overlap, with any strides, in any places. A host source
  /// may be dropped on return, and a host target is complete on return. An array on another device is read or written
  /// in the order of that device's shared queue.
  void copy(const Array& from, const Array& to);
  /// `array` itself if it is contiguous and on this device, or else such a copy. None stays none.
  Array resident(const Array& array);
  /// `array` itself if it is contiguous and on the host, or else such a copy. Waits for it.
  Array to_host(const Array& array);
  /// A copy on the device.
  template <class T>
  Array upload(const std::vector<T>& values) {
    Array array = empty(dtype_of<T>(), {static_cast<int64_t>(values.size())});
    copy(Array::borrow(values), array);
    return array;
  }
  /// The elements of an array of type T. Waits for them.
  template <class T>
  std::vector<T> download(const Array& array) {
    std::vector<T> values(array.count());
    copy(array, Array::borrow(values.data(), array.shape()));
    return values;
  }

  /// Kernel `entry` of the embedded file src/voxelmill/`file`.kernel.
  const Kernel& kernel(std::string_view file, std::string_view entry, const Defines& defines = {}) {
    return device_.program(file, defines).kernel(entry);
  }
  /// An empty grid does nothing.
  void launch(const Kernel& kernel, const Grid& grid, std::span<const Argument> arguments);
  void launch(const Kernel& kernel, const Grid& grid, std::initializer_list<Argument> arguments) {
    launch(kernel, grid, std::span(arguments.begin(), arguments.size()));
  }
  /// Keeps, without running them, the launches that `body` makes on this thread. It may launch, zero, and copy within
  /// the device. Allocate its arrays beforehand.
  Recording record(const std::function<void()>& body);
  void replay(Recording& recording);

  virtual std::unique_ptr<Event> mark() = 0;
  /// Waits for all work so far.
  void synchronize();
  /// Runs a launch, waits for it, and gives its time by the device's clock.
  virtual double timed_seconds(const Launch& launch) = 0;

 protected:
  explicit Queue(Device& device) : device_(device) {}
  virtual void enqueue(const Launch& launch) = 0;
  virtual void enqueue(Recording& recording);
  /// Contiguous arrays, at least one on this device. Only a transfer from or to pinned memory may be left pending.
  virtual void transfer(const Array& from, const Array& to) = 0;
  virtual void finish() = 0;

 private:
  bool is_recording() const;
  void run(const Launch& launch);
  void copy_within(const Array& from, const Array& to);
  void copy_in(const Array& from, const Array& to);
  void copy_out(const Array& from, const Array& to);
  void send_pinned(const Array& from, const Array& to);

  Device& device_;
  std::mutex mutex_;
  std::deque<std::pair<std::unique_ptr<Event>, Array>> uploads_;  // Pinned memory that is still being read.
};

/// Adds the time of a scope to the job's profile, if there is one, with the queue drained before and after.
class TimedStage {
 public:
  TimedStage(Queue& queue, std::string_view name);
  ~TimedStage();
  TimedStage(const TimedStage&) = delete;
  TimedStage& operator=(const TimedStage&) = delete;

 private:
  Queue& queue_;
  std::string_view name_;
  double started_seconds_ = 0;
};

}  // namespace voxelmill
