#pragma once

#include <functional>
#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// A filter whose output at a pixel depends on a window around it, with the same shape as its input.
struct WindowFilter {
  std::string name;
  /// The window's reach along (y, x), or along (z, y, x) for a filter of volumes.
  Shape halo;
  /// If true, colour samples stay interleaved. Otherwise each is filtered as a frame of its own.
  bool joins_color = false;
  double nanoseconds_per_element = 1;
  int scratch_bytes_per_element = 0;
  /// Optional: called once for a device, with the input in the type and axis order that `run` gets. A filter that keeps
  /// what it finds must be made within with_references, so that a scan's flats get a filter of their own.
  std::function<void(Queue& queue, const Stage& input)> set_up;
  /// Filters a batch of shape (n, [z,] y, x[, s]) and a native type, treating its edges as the image's. Both arrays
  /// are contiguous and on the queue's device; n is at most Grid::kMostGroups, and z, y and x fit an int.
  std::function<void(Queue& queue, const Array& in, const Array& out)> run;
  /// Optional: the same for 32 and 64-bit integers and float64, which otherwise pass through float32.
  std::function<void(Queue& queue, const Array& in, const Array& out)> run_wide;
  /// In place of `run`, for a filter that averages. `place` is that of the first element of `out`; see rounding.hpp.
  std::function<void(Queue& queue, const Array& in, const Array& out, int64_t place)> average;
  /// Of the averages. None keeps the input's.
  std::optional<DType> dtype;
};

/// Applies a filter to any real type, axis order and number of leading axes, in tiles that overlap by the halo.
StagePtr apply_filter(StagePtr input, WindowFilter filter);

}  // namespace voxelmill
