#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "voxelmill/device/kernel.hpp"

namespace voxelmill {

class Pool;
class Queue;

enum class Backend { kCpu, kCuda, kOpenCl };

struct DeviceInfo {
  std::string id;  ///< What Execution::device takes, such as "cuda:0".
  Backend backend = Backend::kCpu;
  int index = 0;
  std::string name;
  std::string detail;   ///< Instruction set, or driver and compiler.
  std::string problem;  ///< Empty if the device is usable; else the cause and the cure.
  bool is_gpu = false;
  bool is_integrated = false;  ///< A GPU that shares the host's memory.
  bool has_double = true;
  int compute_units = 0;
  int cuda_arch = 0;  ///< Such as 90; 0 on other backends.
  int64_t memory_bytes = 0;
  int64_t largest_array_bytes = 0;
  int shared_bytes = 0;  ///< The most shared memory that one group may have.
  int largest_group = 0;
};

/// A processor with its memory, queues and compiled kernels. It knows no operation.
/// Devices come from registry.hpp and live as long as the process. Safe from any thread.
class Device {
 public:
  virtual ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const DeviceInfo& info() const { return info_; }
  /// The queue that all threads share. On CUDA it is the caller's `stream`, by default the default stream.
  Queue& queue(void* stream = nullptr);
  /// A queue of the holder's own, whose work overlaps that of other queues. Synchronize it before letting go.
  std::shared_ptr<Queue> lease_queue();

  /// The embedded file src/voxelmill/`name`.kernel, compiled with `defines` at first use.
  const Program& program(std::string_view name, const Defines& defines);
  /// Whether that has been asked for already.
  bool knows_program(std::string_view name, const Defines& defines);
  /// Compiles any source in the dialect, or fetches it from the disk cache. `name` appears in compile errors.
  std::unique_ptr<Program> compile(std::string_view name, std::string_view source, const Defines& defines);

  /// What new arrays could take now, other programs' use and the pool's idle blocks considered. All of the memory if
  /// the driver does not say.
  virtual int64_t free_bytes() const { return info_.memory_bytes; }
  /// Null on the CPU, which uses host_pool().
  Pool* memory_pool() const { return memory_pool_.get(); }
  Pool* pinned_pool() const { return pinned_pool_.get(); }

 protected:
  explicit Device(DeviceInfo info);
  /// A new queue; or, if `shared`, the one over the caller's `stream`.
  virtual std::unique_ptr<Queue> make_queue(bool shared, void* stream) = 0;
  /// Builds a complete translation unit, and sets the handle of every kernel in `program`.
  virtual void build(const std::string& text, Program& program) = 0;

  std::unique_ptr<Pool> memory_pool_;
  std::unique_ptr<Pool> pinned_pool_;

 private:
  struct ProgramSlot {
    std::mutex mutex;
    std::unique_ptr<Program> program;
  };

  DeviceInfo info_;
  std::mutex mutex_;
  std::map<void*, std::unique_ptr<Queue>> shared_queues_;
  std::vector<std::unique_ptr<Queue>> idle_queues_;
  std::map<std::string, ProgramSlot> programs_;
};

}  // namespace voxelmill
