#pragma once

#include <variant>

#include "voxelmill/kernel/source.hpp"

namespace voxelmill {

struct KernelOptions {
  /// Which kernel of the source; it may be empty if there is one.
  std::string name;
  /// As for kernel_device, with the first argument that lies on a device as the holder. "cpu" is an OpenCL driver for
  /// it.
  std::string device = "auto";
  Defines defines;
  /// What compile errors call the source.
  std::string file = "source";
};

/// An array or texture, anywhere; a number; the parts of a vector; the bytes of a struct; or a size of local memory.
using KernelArgument =
    std::variant<Array, Texture, int64_t, double, std::vector<double>, std::vector<std::byte>, LocalBytes>;

struct LaunchOptions {
  /// Threads along x, y and z. It is rounded up to whole groups, so a kernel checks its position.
  Shape grid;
  /// Threads in a group. If empty, 256, or 32 by 8.
  Shape group;
  /// If null, the device's shared queue, on CUDA's `stream`.
  Queue* queue = nullptr;
  void* stream = nullptr;
  /// Whether to wait for the kernel and time it by the device's clock.
  bool timed = false;
  /// For plain CUDA's `extern __shared__` memory.
  int64_t shared_bytes = 0;
};

/// A user's kernel, in the dialect or in plain CUDA C++ or OpenCL C. It is compiled for a device, and for the formats
/// of its textures, when they are first used. A UserKernel is a handle, and is safe from any thread.
class UserKernel {
 public:
  explicit UserKernel(std::string_view source, const KernelOptions& options = {});
  /// Another library's kernel, or with `from_program` one of its program. `declaration` is plain source that starts the
  /// kernel, against which arguments are checked; a body is not needed.
  static UserKernel adopt(Device& device, const Foreign& object, bool from_program, std::string_view declaration,
                          std::string_view name = {});

  const KernelSource& source() const;
  /// The device that a call with these arguments runs on.
  Device& device_for(const std::vector<KernelArgument>& arguments, Device* preferred = nullptr) const;
  /// Compiles now, for a kernel without textures.
  const Program& program(Device& device) const;

  /// Checks the arguments and launches. Host arrays and textures are copied to the device, and back unless their
  /// parameter is const; only then, or if timed, does the call wait. Returns the seconds if timed, and 0 otherwise.
  double operator()(const std::vector<KernelArgument>& arguments, const LaunchOptions& options) const;

 private:
  struct State;
  struct Variant;
  explicit UserKernel(std::shared_ptr<State> state) : state_(std::move(state)) {}
  const Variant& variant(Device& device, const std::vector<Defines>& bindings) const;

  std::shared_ptr<State> state_;
};

}  // namespace voxelmill
