#include <fstream>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/cpu/instruction_sets.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

[[noreturn]] void refuse_kernels() {
  fail(ErrorCode::kDevice, "the cpu device runs no kernels; use cuda, or opencl with a CPU driver such as PoCL");
}

class PastEvent : public Event {
  void wait() override {}
  bool done() override { return true; }
};

class CpuQueue : public Queue {
 public:
  explicit CpuQueue(Device& device) : Queue(device) {}
  void* handle() const override { return nullptr; }
  std::unique_ptr<Event> mark() override { return std::make_unique<PastEvent>(); }
  double timed_seconds(const Launch&) override { refuse_kernels(); }

 private:
  void enqueue(const Launch&) override { refuse_kernels(); }
  void transfer(const Array&, const Array&) override { refuse_kernels(); }
  void finish() override {}
};

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "CPU";
}

DeviceInfo describe_cpu() {
  DeviceInfo info;
  info.id = "cpu";
  info.name = processor_name();
  info.detail = instruction_sets().front();
  const Job::Member outside_any_job(nullptr);
  info.compute_units = thread_count();
  info.memory_bytes = info.largest_array_bytes = host_memory_bytes();
  return info;
}

class CpuDevice : public Device {
 public:
  CpuDevice() : Device(describe_cpu()) {}

 private:
  std::unique_ptr<Queue> make_queue(bool, void*) override { return std::make_unique<CpuQueue>(*this); }
  void build(const std::string&, Program&) override { refuse_kernels(); }
};

}  // namespace

Device& cpu_device() {
  static auto* const device = new CpuDevice;
  return *device;
}

}  // namespace voxelmill
