#pragma once

#include <algorithm>

#include "voxelmill/align/elastic/ladder.hpp"

namespace voxelmill::elastic {

/// The pixels of a rung, and which of them are used.
struct CellPlan {
  Triple size;
  Triple factor;
  Triple margin;  ///< At least 1 along each axis that has a gradient.
};

/// The first of a rung's pixels whose centre lies in the cell of this node, or after it.
inline int first_in_cell(const NodeGrid& grid, const CellPlan& plan, int axis, int node) {
  const int first = ((2 * node - 1) * grid.spacing[axis] + plan.factor[axis] - 1) / (2 * plan.factor[axis]);
  return std::max(std::min(first, plan.size[axis] - plan.margin[axis]), plan.margin[axis]);
}

/// The sums of nodes.kernel, as (n, sums, z, y, x), between one reference and a batch of its size. Gradients are
/// central differences. A pixel counts only if it and its neighbours are finite in both.
Array cell_sums(Queue& queue, const Array& reference, const Array& batch, const NodeGrid& grid, const Rung& rung);

/// The CPU's part: the cells of one row of nodes.
void sum_cell_row(const float* reference, const float* moving, const NodeGrid& grid, const CellPlan& plan, int node_y,
                  int node_z, float* sums);

}  // namespace voxelmill::elastic
