#include "voxelmill/core/image.hpp"

namespace voxelmill {

Image::Image(Array array, std::string axis_letters, VoxelSize spacing_um)
    : Metadata{std::move(axis_letters), std::move(spacing_um)}, data(std::move(array)) {
  if (axes.empty()) axes = default_axes(data.ndim());
}

Image Image::color(Array array) {
  std::string letters = default_axes(array.ndim(), true);
  return {std::move(array), std::move(letters)};
}

}  // namespace voxelmill
