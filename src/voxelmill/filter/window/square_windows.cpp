#include "voxelmill/filter/window/square_windows.hpp"

#include <algorithm>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/tile.hpp"

namespace voxelmill {
namespace {

Grid grid_for(const Array& in) { return tile_grid(in.reshape({-1, in.shape(2), in.shape(3)})); }

Defines variant(const Array& in, int radius, Merge merge, bool weighted) {
  return {{"T", in.dtype()}, {"RADIUS", radius}, {"MERGE", static_cast<int>(merge)}, {"WEIGHTED", weighted}};
}

}  // namespace

bool suits_square_windows(const Array& in) {
  const Grid grid = grid_for(in);
  return in.shape(2) >= 16 && in.shape(3) >= 48 && std::max(grid.groups[1], grid.groups[2]) <= Grid::kMostGroups;
}

void merge_square(Queue& queue, const Array& in, const Array& out, const Footprint& taps, int radius, Merge merge,
                  int64_t place) {
  const int64_t side = 2 * radius + 1;
  std::vector<float> weights(side * side);
  for (const Neighbour& tap : taps) weights[(tap.dy + radius) * side + tap.dx + radius] = tap.weight;
  queue.launch(queue.kernel("filter/window/square_windows", "merge_square", variant(in, radius, merge, true)),
               grid_for(in), {in, out, queue.upload(weights), in.shape(2), in.shape(3), rows_are_wide(in, out), place});
}

void extreme_square(Queue& queue, const Array& in, const Array& out, int radius, Merge merge) {
  queue.launch(queue.kernel("filter/window/square_windows", "extreme_square", variant(in, radius, merge, false)),
               grid_for(in), {in, out, in.shape(2), in.shape(3), rows_are_wide(in, out)});
}

}  // namespace voxelmill
