#pragma once
// Numbers in binary headers.

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "voxelmill/core/error.hpp"

namespace voxelmill {

/// The number at an offset. Callers check lengths first; this throws rather than read past the end if they did not.
template <class T>
T load(std::string_view bytes, size_t offset, bool big_endian = false) {
  if (offset > bytes.size() || sizeof(T) > bytes.size() - offset) {
    throw Error(ErrorCode::kFormat, "a header is truncated or damaged");
  }
  std::array<char, sizeof(T)> copy{};
  bytes.copy(copy.data(), sizeof(T), offset);
  if (big_endian) std::reverse(copy.begin(), copy.end());
  return std::bit_cast<T>(copy);
}

/// A number as little-endian bytes.
template <class T>
std::string packed(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

}  // namespace voxelmill
