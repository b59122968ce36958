#pragma once
// The host's side of tile.kernel and four_pixels.kernel.

#include "voxelmill/device/kernel.hpp"

namespace voxelmill {

/// For frames of shape (n, y, x).
inline Grid tile_grid(const Array& frames) {
  return Grid::of_groups({ceil_div(frames.shape(2), 128), ceil_div(frames.shape(1), 32), frames.shape(0)}, {32, 8});
}

inline bool rows_are_wide(const Array& in, const Array& out) {
  return in.shape(-1) % 4 == 0 && in.aligned_to(4 * size_of(in.dtype())) && out.aligned_to(4 * size_of(out.dtype()));
}

}  // namespace voxelmill
