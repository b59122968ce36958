#pragma once

#include "voxelmill/transform/transform.hpp"

namespace voxelmill::elastic {

#include "voxelmill/align/elastic/nodes.kernel"

using Triple = std::array<int, 3>;

/// Nodes over a frame or a volume of `size` pixels. Along each axis they are a power of two apart: at least `least`,
/// and far enough for there to be at most `most` cells.
NodeGrid nodes_over(const Triple& size, int dimensions, const Point3& aspect, const Triple& least, const Triple& most);

/// (frames, layers, z, y, x).
Shape node_shape(const NodeGrid& grid, int64_t frames, int64_t layers);
/// The field with these nodes, of shape (layers, z, y, x).
DisplacementField field_on(const NodeGrid& grid, Array nodes);

}  // namespace voxelmill::elastic
