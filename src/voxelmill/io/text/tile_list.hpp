#pragma once
// Fiji's TileConfiguration.txt: the files of a mosaic's tiles, with their places in pixels.

#include <string>
#include <vector>

namespace voxelmill {

struct ListedTile {
  std::string file;
  std::string series;         ///< Empty unless the file holds several tiles.
  std::vector<double> place;  ///< (y, x) or (z, y, x).
};

/// Judges a file by its first bytes.
bool is_tile_list(std::string_view head);
/// There is at least one tile, and all have as many axes.
std::vector<ListedTile> read_tile_list(const std::string& path);
std::string tile_list_text(const std::vector<ListedTile>& tiles);

}  // namespace voxelmill
