#pragma once

#include <map>
#include <string>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// Micrometres between samples, by axis letter. An axis of unknown spacing is absent.
using VoxelSize = std::map<char, double>;

/// Everything about an image but its elements.
///
/// `axes` has one letter an axis: T time, Z depth, C channel, Y row, X column, S colour sample, I a frame axis of
/// unknown meaning. Only I may repeat.
struct Layout {
  DType dtype = DType::kU8;
  Shape shape;
  std::string axes;
  VoxelSize voxel_size_um;

  int ndim() const { return static_cast<int>(shape.size()); }
  int64_t bytes() const { return element_count(shape) * size_of(dtype); }
  /// The position of the last axis with this letter, or -1.
  int axis(char letter) const;
  bool has_color() const { return axis('S') >= 0; }
  /// Throws unless the axes fit the shape and the voxel sizes are positive.
  void check() const;
};

/// "YX", "IYX", "IIYX" and so on, with a last axis S if `color` is set.
std::string default_axes(int ndim, bool color = false);

/// An array that knows what its axes mean. A bare Array converts to one without colour or voxel size.
struct Image {
  Array data;
  std::string axes;
  VoxelSize voxel_size_um;

  Image() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Image(Array array, std::string axis_letters = {}, VoxelSize spacing_um = {});
  /// Takes the last axis of `array` as colour samples.
  static Image color(Array array);

  Layout layout() const { return {data.dtype(), data.shape(), axes, voxel_size_um}; }
};

}  // namespace voxelmill
