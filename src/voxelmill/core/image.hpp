#pragma once

#include "voxelmill/core/array.hpp"
#include "voxelmill/core/layout.hpp"

namespace voxelmill {

/// An array that knows what it means. A bare Array converts to one without colour or voxel size.
struct Image : Metadata {
  Array data;

  Image() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Image(Array array, std::string axis_letters = {}, VoxelSize spacing_um = {});
  Image(Array array, Metadata metadata) : Metadata(std::move(metadata)), data(std::move(array)) {}
  /// Takes the last axis of `array` as colour samples.
  static Image color(Array array);

  Layout layout() const { return {data.dtype(), data.shape(), *this}; }
};

/// A second input of an operation: an image in memory, or a stage of which only the needed regions are computed.
/// stage_of_lazy() gives a stage for either.
struct LazyImage {
  LazyImage() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  LazyImage(Array array) : image(std::move(array)) {}
  LazyImage(Image held) : image(std::move(held)) {}
  LazyImage(std::shared_ptr<Stage> lazy) : stage(std::move(lazy)) {}
  // NOLINTEND(google-explicit-constructor)

  /// False for "none".
  explicit operator bool() const { return stage || image.data; }

  Image image;
  std::shared_ptr<Stage> stage;
};

}  // namespace voxelmill
