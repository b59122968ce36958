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

/// The real types that float32 cannot hold: 32 and 64-bit integers, and float64.
inline bool is_wide(DType type) { return size_of(type) >= 4 && type != DType::kF32 && !is_complex(type); }
inline bool is_unsigned(DType type) { return name_of(type).starts_with('u'); }

/// Calls `body` with a zero of the C++ type of a wide `type`.
template <class Body>
void with_wide_type(DType type, const Body& body) {
  const auto visit = [&]<class... T>(T... zeros) { (void)((dtype_of<T>() == type && (body(zeros), true)) || ...); };
  visit(uint32_t{}, int32_t{}, uint64_t{}, int64_t{}, double{});
}

/// Throws if `type` is float64 and the queue's device has none.
void require_support(const Queue& queue, DType type);

/// The input itself if its type is native, or else the input as float32. Complex input is refused.
StagePtr to_native(StagePtr input, std::string_view operation);
/// Calls `build` on to_native(input). If that converted it, the result is converted back to the input's type.
StagePtr in_native_type(StagePtr input, std::string_view operation, const Build& build);

}  // namespace voxelmill
