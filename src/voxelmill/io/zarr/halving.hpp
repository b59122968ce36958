#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// Means of 2 by 2 pixels of a host array; an odd last row or column counts twice. The result is `box` of a pyramid's
/// `level`, which has `shape`. That settles how few counts are rounded, so that it does not depend on the tiles.
Array halved(const Array& fine, const Box& box, const Shape& shape, int level);

}  // namespace voxelmill
