#pragma once

#include <functional>
#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// An operation on each colour pixel by itself.
struct ColorMap {
  std::string name;
  /// The result's type. None keeps the input's.
  std::optional<DType> dtype;
  /// If true, the result has no colour axis.
  bool drops_color = false;
  double nanoseconds_per_pixel = 1;
  /// `in` has shape (pixels, 3 or 4) and a native type; `out` has as many pixels. Both are contiguous.
  std::function<void(Queue& queue, const Array& in, const Array& out)> run;
};

/// Applies a map to RGB or RGBA of any real type. In the result the colour axis, if there is one, comes last.
StagePtr apply_color_map(StagePtr input, ColorMap map);

}  // namespace voxelmill
