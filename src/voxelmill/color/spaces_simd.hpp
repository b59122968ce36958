#pragma once

#include <array>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// Numbered as spaces.kernel counts them.
enum class Conversion { kRgbToHsv, kHsvToRgb, kRgbToLab, kLabToRgb };

/// `in` has shape (pixels, 3 or 4) and a native type, in which `top` stands for 1. `out` is float32, of the same shape.
void convert_colors(Conversion conversion, float top, const Array& in, const Array& out);

/// One byte for each pixel of such an array: 255 if its first three samples lie within their bounds, and else 0.
void mask_colors(const std::array<float, 4>& low, const std::array<float, 4>& high, const Array& in, const Array& out);

}  // namespace voxelmill
