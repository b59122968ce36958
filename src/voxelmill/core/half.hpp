#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace voxelmill {

/// An IEEE 754 binary16 number.
struct Half {
  uint16_t bits = 0;
};

inline float to_float(Half value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16, rest = value.bits & 0x7fffU;
  if (rest >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | (rest & 0x3ffU) << 13);
  const float size =
      rest < 0x400U ? static_cast<float>(rest) * 0x1p-24F : std::bit_cast<float>((rest << 13) + (112U << 23));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(size));
}

/// Rounds to the nearest, ties to even.
inline Half to_half(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value), rest = bits & 0x7fffffffU;
  uint32_t size = 0;
  if (std::isnan(value)) {
    size = 0x7e00U;
  } else if (std::abs(value) >= 65520.0F) {
    size = 0x7c00U;
  } else if (std::abs(value) < 0x1p-14F) {
    size = static_cast<uint32_t>(std::nearbyint(std::abs(value) * 0x1p24F));
  } else {
    size = (rest - (112U << 23) + 0xfffU + (rest >> 13 & 1U)) >> 13;
  }
  return {static_cast<uint16_t>((bits >> 16 & 0x8000U) | size)};
}

}  // namespace voxelmill
