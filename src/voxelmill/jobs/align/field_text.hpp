#pragma once
// A field's nodes in a transforms file.

#include <string>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// The nodes as base64 of little-endian float32.
std::string nodes_text(const Array& nodes);
/// None unless the text holds exactly that shape.
Array nodes_from_text(std::string_view text, const Shape& shape);

}  // namespace voxelmill
