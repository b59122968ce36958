#pragma once
// Smaller views of a deskewed volume. The input is of a native type, and its last axes are (z, y, x).

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// The mean of blocks of three `factors`; a remainder is dropped. The voxel size grows to match.
StagePtr binned_volume(StagePtr input, const Shape& factors);
/// The maximum along axis 0, 1 or 2 of the volume, which is left with length 1. NaN is passed over. It is gathered
/// slab by slab, so the volume is never whole in memory.
StagePtr maximum_projection(const StagePtr& input, int axis);
/// The same elements without `axis`, whose length is 1. Any stage will do.
StagePtr without_axis(const StagePtr& input, int axis);

/// The mean or maximum of the blocks of `in` that the elements of `out` stand for. Both are contiguous volumes on the
/// host. With `merge`, a maximum also covers what `out` holds.
void reduce_blocks_on_cpu(const Array& in, const Array& out, bool maximum, bool merge);

}  // namespace voxelmill
