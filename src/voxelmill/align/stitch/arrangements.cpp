#include "voxelmill/align/stitch/arrangements.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"

namespace voxelmill::mosaic {
namespace {

Arrangement on_grid(int64_t rows, int64_t columns, bool snake, bool by_columns, const Vector& step) {
  Arrangement grid{.change = fmt::format("the tiles are {} rows of {}, taken {}{}", rows, columns,
                                         by_columns ? "column by column" : "row by row", snake ? " in a snake" : "")};
  const int64_t length = by_columns ? rows : columns;
  for (int64_t tile = 0; tile < rows * columns; ++tile) {
    const int64_t line = tile / length, place = snake && line % 2 == 1 ? length - 1 - tile % length : tile % length;
    grid.places.emplace_back(step.cwiseProduct(as_vector(by_columns ? Whole(0, place, line) : Whole(0, line, place))));
  }
  return grid;
}

std::vector<Arrangement> grid_orders(int64_t count, const Whole& tile, const StitchOptions& options) {
  const int64_t rows = options.grid[0], columns = options.grid[1];
  require(rows <= count && columns <= count && rows * columns == count, "grid is {}x{}, but there are {} tiles", rows,
          columns, count);
  std::vector<Arrangement> orders;
  for (int changes = 0; changes < 8; ++changes) {
    const bool swaps = (changes & 4) != 0;
    Arrangement order = on_grid(swaps ? columns : rows, swaps ? rows : columns, options.snake != ((changes & 1) != 0),
                                options.by_columns != ((changes & 2) != 0), (1 - options.overlap) * as_vector(tile));
    if (std::ranges::count(orders, order.places, &Arrangement::places) == 0) orders.push_back(std::move(order));
  }
  orders[0].change.clear();
  return orders;
}

Places listed_places(const Layout& layout, const std::vector<double>& numbers) {
  const int64_t count = layout.shape[0], each = std::ssize(numbers) / count;
  require(each * count == std::ssize(numbers) && (each == 2 || each == 3),
          "positions_px has {} numbers, for {} tiles; give (y, x) or (z, y, x) for each", numbers.size(), count);
  Places places;
  for (int64_t end = each; end <= each * count; end += each)
    places.emplace_back(each == 3 ? numbers[end - 3] : 0, numbers[end - 2], numbers[end - 1]);
  require(layout.axis('Z') >= 0 || std::ranges::all_of(places, [&](const Vector& at) { return at[0] == places[0][0]; }),
          "the positions differ along Z, but the tiles, with axes '{}', have no planes", layout.axes);
  return places;
}

/// Without a pixel size they count as pixels, until the overlaps say otherwise.
Places stage_places(const Layout& layout) {
  require(!layout.tile_positions_um.empty(),
          "the tiles have no stage positions. Give a grid of rows and columns, or their positions; or open their "
          "TileConfiguration.txt; or, if each file has its position, a pattern such as 'raw/img_{{M}}.tif'");
  Places places(layout.shape[0], Vector::Zero());
  for (int axis = layout.axis('Z') < 0 ? 1 : 0; axis < 3; ++axis) {
    const char letter = "ZYX"[axis];
    const double pixel = layout.voxel_size_um.contains(letter) ? layout.voxel_size_um.at(letter) : 1;
    for (size_t tile = 0; tile < places.size(); ++tile) {
      const Position& position = layout.tile_positions_um[tile];
      if (position.contains(letter)) places[tile][axis] = position.at(letter) / pixel;
    }
  }
  return places;
}

}  // namespace

std::vector<Arrangement> arrangements_of(const Layout& layout, const Whole& tile, const StitchOptions& options) {
  require(options.grid.empty() || options.positions_px.empty(), "give a grid or positions, not both");
  if (!options.grid.empty()) return grid_orders(layout.shape[0], tile, options);
  if (layout.shape[0] == 1 && options.positions_px.empty()) return {{{Vector::Zero()}}};
  Places places = options.positions_px.empty() ? stage_places(layout) : listed_places(layout, options.positions_px);
  const Vector first = places[0];
  for (Vector& place : places) {
    place -= first;
    require(place.allFinite() && place.cwiseAbs().maxCoeff() < 1e15, "the tiles' positions must be finite");
  }
  return {{places}};
}

}  // namespace voxelmill::mosaic
