#pragma once

#include "voxelmill/core/box.hpp"
#include "voxelmill/core/dtype.hpp"
#include "voxelmill/core/metadata.hpp"

namespace voxelmill {

/// Sample i of a new axis lies at first + i · step, counted in samples of the old one.
struct AxisMap {
  double first = 0;
  double step = 1;
};

/// Everything about an image but its elements. A step changes an axis only through the functions here, which keep the
/// metadata true.
struct Layout : Metadata {
  DType dtype = DType::kU8;
  Shape shape;

  Layout() = default;
  explicit Layout(DType type) : dtype(type) {}
  Layout(DType type, Shape lengths, std::string letters = {}, VoxelSize spacing_um = {});
  Layout(DType type, Shape lengths, Metadata metadata);

  int ndim() const { return static_cast<int>(shape.size()); }
  int64_t bytes() const { return element_count(shape) * size_of(dtype); }
  Layout with_type(DType type) const { return {type, shape, *this}; }

  /// The axis gets `count` samples that lie as `map` says. A reversed axis keeps the place that it covered. Labels
  /// follow the samples if each is one of the old ones, and are dropped otherwise.
  void resample_axis(int axis, int64_t count, AxisMap map);
  /// Sample i becomes the old indices[i], or something new where that is -1. `map` is found from even indices. Without
  /// one, the axis loses its spacing and origin.
  void select_on_axis(int axis, const Shape& indices, std::optional<AxisMap> map = {});
  void remove_axis(int axis);

  /// Drops what is said of axes that are not there.
  void drop_absent_axes();
  /// Also drops lists of the wrong length and numbers out of range, since files hold such things.
  void drop_what_does_not_fit();
  /// Throws unless the axes fit the shape, and the metadata fits the axes.
  void check() const;
};

/// "YX", "IYX", "IIYX" and so on, with a last axis S if `color` is set.
std::string default_axes(int ndim, bool color = false);

}  // namespace voxelmill
