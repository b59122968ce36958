#include "voxelmill/device/device.hpp"

#include <fstream>

#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/dialect.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// Lists every variant that a run builds, so that the tests can compile each for other targets.
void log_variant(const std::string& key) {
  static const std::string path = environment("VOXELMILL_KERNEL_LOG");
  if (!path.empty()) std::ofstream(path, std::ios::app) << key + "\n";
}

std::string key_of(std::string_view name, const Defines& defines) {
  std::string key(name);
  for (const Define& define : defines) key.append(" ").append(define.name).append("=").append(define.value);
  return key;
}

}  // namespace

Device::Device(DeviceInfo info) : info_(std::move(info)) {}
Device::~Device() = default;

Queue& Device::queue(void* stream) {
  if (info_.backend != Backend::kCuda) stream = nullptr;
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Queue>& queue = shared_queues_[stream];
  if (!queue) queue = make_queue(true, stream);
  return *queue;
}

std::shared_ptr<Queue> Device::lease_queue() {
  const std::lock_guard lock(mutex_);
  if (idle_queues_.empty()) idle_queues_.push_back(make_queue(false, nullptr));
  Queue* queue = idle_queues_.back().release();
  idle_queues_.pop_back();
  return {queue, [this](Queue* returned) {
            const std::lock_guard relock(mutex_);
            idle_queues_.emplace_back(returned);
          }};
}

bool Device::knows_program(std::string_view name, const Defines& defines) {
  const std::lock_guard lock(mutex_);
  return programs_.contains(key_of(name, defines));
}

const Program& Device::program(std::string_view name, const Defines& defines) {
  const std::string key = key_of(name, defines);
  std::unique_lock lock(mutex_);
  ProgramSlot& slot = programs_[key];
  lock.unlock();
  // One lock a program: threads that want the same one wait for it, and others go on.
  const std::lock_guard building(slot.mutex);
  if (!slot.program) {
    slot.program = compile(std::string(name) + ".kernel", embedded_kernel(name), defines);
    log_variant(key);
  }
  return *slot.program;
}

std::unique_ptr<Program> Device::compile(std::string_view name, std::string_view source, const Defines& defines) {
  const Translation translation = translate(info_.backend, name, source, defines);
  auto program = std::make_unique<Program>();
  program->name = name;
  for (const Signature& signature : translation.signatures) {
    Kernel& kernel = program->kernels.emplace_back();
    kernel.signature = signature;
    kernel.device = this;
  }
  build(translation.text, *program);
  return program;
}

}  // namespace voxelmill
