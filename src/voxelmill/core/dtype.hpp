#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace voxelmill {

/// Element types, in the machine's byte order. kC64 and kC128 are pairs of kF32 and kF64.
enum class DType { kU8, kI8, kU16, kI16, kU32, kI32, kU64, kI64, kF16, kF32, kF64, kC64, kC128 };

int size_of(DType type);
/// NumPy's name, such as "uint16".
std::string_view name_of(DType type);
/// The name in the kernel dialect, such as "u16".
std::string_view kernel_name_of(DType type);
/// The inverse of name_of. Throws for an unknown name.
DType parse_dtype(std::string_view name);

inline bool is_integer(DType type) { return type <= DType::kI64; }
inline bool is_complex(DType type) { return type >= DType::kC64; }
/// The types that kernels and vector loops take as they are. Other real types pass through float32.
inline bool is_native(DType type) {
  return type == DType::kU8 || type == DType::kU16 || type == DType::kI16 || type == DType::kF32;
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::kF32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kF64;
  } else if constexpr (requires(T value) { value.imag(); }) {
    return sizeof(T) == 8 ? DType::kC64 : DType::kC128;
  } else {
    static_assert(std::is_integral_v<T>);
    constexpr int kRank = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(2 * kRank + (std::is_signed_v<T> ? 1 : 0));
  }
}

/// Calls `body` with a zero of the C++ type of a native `type`.
template <class Body>
decltype(auto) with_native_type(DType type, Body&& body) {
  switch (type) {
    case DType::kU8:
      return body(uint8_t{});
    case DType::kU16:
      return body(uint16_t{});
    case DType::kI16:
      return body(int16_t{});
    default:
      return body(float{});
  }
}

}  // namespace voxelmill
