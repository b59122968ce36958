#include "voxelmill/core/image.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {

int Layout::axis(char letter) const {
  const size_t position = axes.rfind(letter);
  return position == std::string::npos ? -1 : static_cast<int>(position);
}

void Layout::check() const {
  if (axes.size() != shape.size()) {
    fail(ErrorCode::kArgument, "axes '{}' do not fit shape {}; give one letter an axis", axes, to_text(shape));
  }
  for (const char letter : axes) {
    require(letter >= 'A' && letter <= 'Z', "axes '{}' must be capital letters, such as TZCYX", axes);
    require(letter == 'I' || std::count(axes.begin(), axes.end(), letter) == 1, "axes '{}' name {} twice", axes,
            letter);
  }
  for (const auto& [letter, size] : voxel_size_um) {
    require(std::isfinite(size) && size > 0, "the voxel size along {} is {}; it must be above 0", letter, size);
  }
}

std::string default_axes(int ndim, bool color) {
  const std::string tail = color ? "YXS" : "YX";
  const int known = static_cast<int>(tail.size());
  return ndim <= known ? tail.substr(known - ndim) : std::string(ndim - known, 'I') + tail;
}

Image::Image(Array array, std::string axis_letters, VoxelSize spacing_um)
    : data(std::move(array)), axes(std::move(axis_letters)), voxel_size_um(std::move(spacing_um)) {
  if (axes.empty()) axes = default_axes(data.ndim());
}

Image Image::color(Array array) {
  std::string letters = default_axes(array.ndim(), true);
  return {std::move(array), std::move(letters)};
}

}  // namespace voxelmill
