#include "voxelmill/align/elastic/cell_sums.hpp"

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill::elastic {

Array cell_sums(Queue& queue, const Array& reference, const Array& batch, const NodeGrid& grid, const Rung& rung) {
  CellPlan plan{sizes_of(batch.shape()), rung.factor, rung.margin()};
  int64_t cell_pixels = 1;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    plan.margin[axis] += 1;
    cell_pixels *= ceil_div(grid.spacing[axis], rung.factor[axis]);
  }
  const int64_t frames = batch.shape(0);
  Array sums = queue.empty(DType::kF32, node_shape(grid, frames, SUM_COUNT(grid.dimensions)));
  if (!queue.on_cpu()) {
    // The threads that share a cell: eight along a row, and as many rows as keep each of them busy.
    constexpr int kThreads = 128;
    const int team = cell_pixels >= 4096 ? kThreads : cell_pixels >= 512 ? 32 : cell_pixels >= 32 ? 8 : 1;
    queue.launch(queue.kernel("align/elastic/cell_sums", "sum_cells", {{"DIMENSIONS", grid.dimensions}}),
                 Grid::of_groups({ceil_div(grid.count, kThreads / team), frames}, {kThreads}),
                 {reference, batch, sums, Bytes(grid), Bytes(plan), team});
    return sums;
  }
  const int64_t rows = grid.count / grid.size[0];
  parallel_for(frames * rows, ceil_div(1 << 14, cell_pixels * grid.size[0]), [&](int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) {
      const int64_t frame = piece / rows;
      const auto row = static_cast<int>(piece % rows);
      sum_cell_row(reference.data<float>(), batch.data<float>() + frame * reference.count(), grid, plan,
                   row % grid.size[1], row / grid.size[1],
                   sums.data<float>() + frame * sums.shape(1) * grid.count + int64_t{row} * grid.size[0]);
    }
  });
  return sums;
}

}  // namespace voxelmill::elastic
