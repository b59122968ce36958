#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// A macro that specialises a kernel. There is no float form: a float parameter is an argument, never a variant.
struct Define {
  Define(std::string macro, int64_t number) : name(std::move(macro)), value(std::to_string(number)) {}
  Define(std::string macro, DType type) : name(std::move(macro)), value(kernel_name_of(type)) {}
  Define(std::string macro, std::string word) : name(std::move(macro)), value(std::move(word)) {}
  std::string name;
  std::string value;
};
using Defines = std::vector<Define>;

/// What a kernel's source declares, against which arguments are checked and converted.
struct Signature {
  enum class Kind { kArray, kLocal, kValue };
  struct Parameter {
    std::string name;
    std::string type;            ///< Without qualifiers or star, such as "float4".
    std::optional<DType> dtype;  ///< Set if the type is a plain number.
    Kind kind = Kind::kValue;
    bool is_const = false;
  };
  std::string name;
  std::vector<Parameter> parameters;
};

struct Kernel {
  Signature signature;
  Device* device = nullptr;
  void* handle = nullptr;    ///< CUfunction or cl_kernel; null if the preprocessor left the kernel out.
  mutable std::mutex mutex;  ///< OpenCL keeps arguments in the kernel object.
  mutable std::atomic<bool> launched = false;
};

struct Program {
  std::string name;
  std::shared_ptr<void> handle;  ///< CUmodule or cl_program.
  std::deque<Kernel> kernels;

  /// Throws if there is none of that name.
  const Kernel& kernel(std::string_view entry) const;
};

/// Groups of threads, x first.
struct Grid {
  std::array<int64_t, 3> groups{1, 1, 1};
  std::array<int, 3> group_size{1, 1, 1};

  /// CUDA's limit on groups along y and z, kept on every backend so that it shows in any test.
  static constexpr int64_t kMostGroups = 65535;
  /// Enough groups for at least `threads` along each axis. Missing axes are 1.
  static Grid cover(std::initializer_list<int64_t> threads, std::initializer_list<int> group_size);
  static Grid of_groups(std::initializer_list<int64_t> groups, std::initializer_list<int> group_size);
};

/// For a VM_LOCAL pointer parameter: this much shared memory, aligned to 16 bytes.
struct LocalBytes {
  int64_t count;
};
/// For a kernel that is told the strides: passes the first element of an array that need not be contiguous.
struct Strided {
  const Array& array;
};
/// For a struct, vector or handle parameter: bytes that are passed as they are.
struct Bytes {
  template <class Plain>
  explicit Bytes(const Plain& value) : data(&value), size(sizeof(Plain)) {}
  Bytes(const void* first, size_t count) : data(first), size(count) {}
  const void* data;
  size_t size;
};

/// One argument of a launch; it refers to the caller's value. A number is converted to the parameter's type, and
/// refused if it does not fit. A default-constructed Array is a null pointer.
struct Argument {
  enum class Kind { kArray, kStrided, kLocal, kInteger, kReal, kBytes };
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(const Array& value) : kind(Kind::kArray), array(&value) {}
  Argument(Strided value) : kind(Kind::kStrided), array(&value.array) {}
  Argument(LocalBytes value) : kind(Kind::kLocal), integer(value.count) {}
  Argument(Bytes value) : kind(Kind::kBytes), integer(static_cast<int64_t>(value.size)), bytes(value.data) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> Argument(Number value)
      : kind(std::is_integral_v<Number> ? Kind::kInteger : Kind::kReal) {
    real = static_cast<double>(value);
    if constexpr (std::is_integral_v<Number>) integer = static_cast<int64_t>(value);
  }
  // NOLINTEND(google-explicit-constructor)

  Kind kind;
  const Array* array = nullptr;
  int64_t integer = 0;
  double real = 0;
  const void* bytes = nullptr;
};

/// A kernel with its arguments checked and laid out for the driver.
struct Launch {
  Launch(const Kernel& target, const Grid& threads, std::span<const Argument> arguments);

  struct Slot {
    size_t offset;  ///< Into `bytes`; kLocalSlot for OpenCL's local memory, which has only a size.
    size_t size;
  };
  static constexpr size_t kLocalSlot = ~size_t{0};

  const Kernel* kernel;
  Grid grid;
  std::vector<std::byte> bytes;
  std::vector<Slot> slots;
  int64_t local_bytes = 0;
};

}  // namespace voxelmill
