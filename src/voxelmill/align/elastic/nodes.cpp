#include "voxelmill/align/elastic/nodes.hpp"

namespace voxelmill::elastic {

NodeGrid nodes_over(const Triple& size, int dimensions, const Point3& aspect, const Triple& least, const Triple& most) {
  NodeGrid grid{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 1, dimensions};
  for (int axis = 0; axis < dimensions; ++axis) {
    int& spacing = grid.spacing[axis];
    while (spacing < least[axis] || ceil_div(size[axis], spacing) > most[axis]) spacing *= 2;
    grid.size[axis] = static_cast<int>(ceil_div(size[axis], spacing)) + 1;
    grid.aspect[axis] = static_cast<float>(aspect[axis]);
    grid.count *= grid.size[axis];
  }
  return grid;
}

Shape node_shape(const NodeGrid& grid, int64_t frames, int64_t layers) {
  return {frames, layers, grid.size[2], grid.size[1], grid.size[0]};
}

DisplacementField field_on(const NodeGrid& grid, Array nodes) {
  DisplacementField field{std::move(nodes)};
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    field.first[axis] = -0.5;
    field.spacing[axis] = grid.spacing[axis];
  }
  return field;
}

}  // namespace voxelmill::elastic
