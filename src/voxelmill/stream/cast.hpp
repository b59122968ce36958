#pragma once

#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

/// Converts between real types without scaling. Into an integer type, values round to the nearest (ties to even) and
/// saturate, and NaN becomes 0.
StagePtr cast(StagePtr input, DType dtype);
/// The same for contiguous arrays of equal count on the queue's device.
void cast(Queue& queue, const Array& from, const Array& to);
/// `array`, from anywhere, as a contiguous array of `dtype` on the queue's device. Nothing is copied needlessly.
Array resident_as(Queue& queue, const Array& array, DType dtype);

/// The input itself if its type is native, or else the input as float32. Complex input is refused.
StagePtr to_native(StagePtr input, std::string_view operation);
/// Calls `build` on to_native(input). If that converted it, the result is converted back to the input's type.
StagePtr in_native_type(StagePtr input, std::string_view operation, const Build& build);

}  // namespace voxelmill
