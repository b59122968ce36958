#include "voxelmill/io/tile_files.hpp"

#include <algorithm>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/text/tile_list.hpp"

namespace voxelmill {
namespace {

/// With a first axis I of length 1, so that joined_parts keeps the tile whole.
Stored as_one_frame(Stored tile) {
  tile.layout.scan.reset();
  tile.layout.frame_numbers.clear();
  tile.layout.axes.insert(0, 1, 'I');
  tile.layout.shape.insert(tile.layout.shape.begin(), 1);
  if (!tile.chunk.empty()) tile.chunk.insert(tile.chunk.begin(), 1);
  if (!tile.unwritten.empty()) tile.unwritten = {0};
  tile.read = [read = std::move(tile.read)](const Box& box, const Array& into) {
    read({{box.start.begin() + 1, box.start.end()}, {box.size.begin() + 1, box.size.end()}}, into[0]);
  };
  return tile;
}

}  // namespace

Stored open_tile_list(const std::string& path, const ReadOptions& options) {
  const std::vector<ListedTile> tiles = read_tile_list(path);
  std::vector<std::string> paths;
  for (const ListedTile& tile : tiles) {
    const std::string& file = paths.emplace_back(std::filesystem::path(path).parent_path() / tile.file);
    if (!has_known_content(file)) fail(ErrorCode::kFormat, "{} lists {}, which is no image", path, tile.file);
  }
  const auto open_tile = [=](int64_t index, bool) {
    const std::string& series = tiles[index].series;
    return as_one_frame(open_file(paths[index], {.dataset = series.empty() ? options.dataset : series}));
  };
  Stored joined = joined_parts(paths, open_tile, false);
  Layout& layout = joined.layout;
  if (layout.axis('M') >= 0)
    fail(ErrorCode::kFormat, "{} lists {}, which is a mosaic itself; give the list as its positions", path,
         tiles[0].file);
  layout.axes[0] = 'M';
  if (tiles[0].place.size() == 3 && layout.axis('Z') < 0 && layout.axis('I') >= 0) layout.axes[layout.axis('I')] = 'Z';
  layout.origin_um.clear();
  for (const ListedTile& tile : tiles) {
    Position& position = layout.tile_positions_um.emplace_back();
    for (size_t i = 0; i < tile.place.size(); ++i) {
      const char letter = "ZYX"[3 - tile.place.size() + i];
      position[letter] = tile.place[i] * (layout.voxel_size_um.contains(letter) ? layout.voxel_size_um[letter] : 1);
    }
  }
  joined.unread = [](const Layout&) { return "the list of tiles"; };
  return joined;
}

void find_tile_positions(const NameAxes& axes, const std::function<Stored(int64_t, bool)>& open_part, Layout& layout) {
  const size_t axis = axes.letters.find('M');
  if (axis == std::string::npos || layout.origin_um.empty() || layout.axis('M') < 0) return;
  const int64_t stride = element_count({axes.lengths.begin() + static_cast<int64_t>(axis) + 1, axes.lengths.end()});
  std::vector<Position> positions(layout.shape[layout.axis('M')]);
  parallel_for(std::ssize(positions), 1, [&](int64_t tile, int64_t) {
    Position origin = open_part(tile * stride, true).layout.origin_um;
    for (const auto& [letter, first] : layout.origin_um) positions[tile][letter] = origin[letter] - first;
  });
  if (std::ranges::count(positions, positions[0]) < std::ssize(positions)) layout.tile_positions_um = positions;
}

}  // namespace voxelmill
