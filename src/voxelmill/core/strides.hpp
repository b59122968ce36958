#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// A view that starts at the first element of `array`, with a shape and strides that the caller vouches for.
inline Array restrided(const Array& array, Shape shape, Shape strides) {
  // Only indexing sets an offset.
  shape.insert(shape.begin(), 2);
  strides.insert(strides.begin(), array.offset());
  return Array(array.memory(), array.dtype(), std::move(shape), std::move(strides))[1];
}

}  // namespace voxelmill
