#include "voxelmill/device/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/device.hpp"

namespace voxelmill {
namespace {

/// Lays out the arguments of one launch.
class Packer {
 public:
  explicit Packer(Launch& launch)
      : launch_(launch), opencl_(launch.kernel->device->info().backend == Backend::kOpenCl) {}

  void add(const Signature::Parameter& parameter, const Argument& argument) {
    parameter_ = &parameter;
    if (parameter.kind == Signature::Kind::kArray) return add_array(argument);
    if (parameter.kind == Signature::Kind::kLocal) return add_local(argument);
    if (argument.kind == Argument::Kind::kBytes) {
      if (parameter.dtype && size_of(*parameter.dtype) != argument.integer) refuse("must be a number");
      return append(argument.bytes, argument.integer);
    }
    if (!parameter.dtype) refuse("must be the bytes of a " + parameter.type);
    if (argument.kind != Argument::Kind::kInteger && argument.kind != Argument::Kind::kReal) refuse("must be a number");
    add_number(*parameter.dtype, argument);
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    fail(ErrorCode::kArgument, "argument '{}' of kernel {} {}", parameter_->name, launch_.kernel->signature.name,
         reason);
  }

  void append(const void* data, size_t size) {
    const auto offset = static_cast<size_t>(round_up(std::ssize(launch_.bytes), 16));
    launch_.bytes.resize(offset + size);
    std::memcpy(launch_.bytes.data() + offset, data, size);
    launch_.slots.push_back({offset, size});
  }

  template <class Plain>
  void append(Plain value) {
    append(static_cast<const void*>(&value), sizeof value);
  }

  void add_array(const Argument& argument) {
    if (argument.array == nullptr) refuse("must be an array");
    const Array& array = *argument.array;
    const Device* device = launch_.kernel->device;
    if (array && array.device() != device) {
      refuse(fmt::format("is on {}; it must be on {}", array.on_host() ? "the host" : array.device()->info().id,
                         device->info().id));
    }
    if (array && parameter_->dtype && *parameter_->dtype != array.dtype()) {
      refuse(fmt::format("is {}; it must be {}", name_of(array.dtype()), name_of(*parameter_->dtype)));
    }
    if (array && argument.kind == Argument::Kind::kArray && !array.contiguous()) refuse("must be contiguous");
    if (!opencl_) return append(reinterpret_cast<uintptr_t>(array.data()));
    append(reinterpret_cast<uintptr_t>(array.memory().handle));
    append(array.offset());
  }

  void add_local(const Argument& argument) {
    if (argument.kind != Argument::Kind::kLocal || argument.integer < 0) refuse("must be a size of local memory");
    const int64_t size = round_up(std::max<int64_t>(argument.integer, 1), 16);
    if (opencl_) {
      launch_.slots.push_back({Launch::kLocalSlot, static_cast<size_t>(size)});
    } else {
      append(static_cast<int>(launch_.local_bytes));
    }
    launch_.local_bytes += size;
    const int limit = launch_.kernel->device->info().shared_bytes;
    if (launch_.local_bytes > limit) refuse(fmt::format("takes local memory past the device's {} bytes", limit));
  }

  template <class Integer>
  void add_integer(const Argument& argument) {
    if (argument.kind != Argument::Kind::kInteger) refuse("must be a whole number");
    const bool fits = std::is_same_v<Integer, uint64_t> ? argument.real >= 0 : std::in_range<Integer>(argument.integer);
    if (!fits) refuse(fmt::format("is {}, which does not fit {}", argument.integer, parameter_->type));
    append(static_cast<Integer>(argument.integer));
  }

  void add_number(DType type, const Argument& argument) {
    switch (type) {
      case DType::kU8:
        return add_integer<uint8_t>(argument);
      case DType::kI8:
        return add_integer<int8_t>(argument);
      case DType::kU16:
        return add_integer<uint16_t>(argument);
      case DType::kI16:
        return add_integer<int16_t>(argument);
      case DType::kU32:
        return add_integer<uint32_t>(argument);
      case DType::kI32:
        return add_integer<int32_t>(argument);
      case DType::kU64:
        return add_integer<uint64_t>(argument);
      case DType::kI64:
        return add_integer<int64_t>(argument);
      case DType::kF32:
        return append(static_cast<float>(argument.real));
      case DType::kF64:
        return append(argument.real);
      default:
        refuse("has a type that cannot be passed by value");
    }
  }

  Launch& launch_;
  bool opencl_;
  const Signature::Parameter* parameter_ = nullptr;
};

}  // namespace

const Kernel& Program::kernel(std::string_view entry) const {
  for (const Kernel& candidate : kernels) {
    if (candidate.signature.name == entry && candidate.handle != nullptr) return candidate;
  }
  fail(ErrorCode::kArgument, "{} has no kernel named '{}'", name, entry);
}

Grid Grid::of_groups(std::initializer_list<int64_t> groups, std::initializer_list<int> group_size) {
  Grid grid;
  std::copy_n(groups.begin(), std::min<size_t>(groups.size(), 3), grid.groups.begin());
  std::copy_n(group_size.begin(), std::min<size_t>(group_size.size(), 3), grid.group_size.begin());
  return grid;
}

Grid Grid::cover(std::initializer_list<int64_t> threads, std::initializer_list<int> group_size) {
  Grid grid = of_groups(threads, group_size);
  for (size_t axis = 0; axis < 3; ++axis) grid.groups[axis] = ceil_div(grid.groups[axis], grid.group_size[axis]);
  return grid;
}

Launch::Launch(const Kernel& target, const Grid& threads, std::span<const Argument> arguments)
    : kernel(&target), grid(threads) {
  const Signature& signature = target.signature;
  require(arguments.size() == signature.parameters.size(), "kernel {} takes {} arguments, not {}", signature.name,
          signature.parameters.size(), arguments.size());
  require(grid.groups[0] <= INT32_MAX && std::max(grid.groups[1], grid.groups[2]) <= Grid::kMostGroups,
          "the array is too long on one axis for kernel {} ({}x{}x{} groups); split it, or use the cpu device",
          signature.name, grid.groups[0], grid.groups[1], grid.groups[2]);
  bytes.reserve(32 * arguments.size());
  slots.reserve(2 * arguments.size());
  Packer packer(*this);
  for (size_t i = 0; i < arguments.size(); ++i) packer.add(signature.parameters[i], arguments[i]);
}

}  // namespace voxelmill
