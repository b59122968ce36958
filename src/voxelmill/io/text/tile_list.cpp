#include "voxelmill/io/text/tile_list.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill {
namespace {

/// None unless the line is like "name; series; (x, y)".
std::optional<ListedTile> listed_tile(std::string_view line) {
  const size_t second = line.rfind(';');
  const size_t first = second == 0 || second == line.npos ? line.npos : line.rfind(';', second - 1);
  if (first == line.npos) return std::nullopt;
  ListedTile tile{std::string(trim(line.substr(0, first))),
                  std::string(trim(line.substr(first + 1, second - first - 1)))};
  for (const std::string& word : split(line.substr(second + 1), "(), \t")) {
    const std::optional<double> number = parse_number(word);
    if (!number || !std::isfinite(*number)) return std::nullopt;
    tile.place.insert(tile.place.begin(), *number);
  }
  return tile;
}

}  // namespace

bool is_tile_list(std::string_view head) {
  std::string squeezed(head);
  std::erase_if(squeezed, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\0'; });
  return squeezed.find("dim=2") != std::string::npos || squeezed.find("dim=3") != std::string::npos;
}

std::vector<ListedTile> read_tile_list(const std::string& path) {
  std::istringstream lines(read_text(path));
  std::vector<ListedTile> tiles;
  size_t axes = 0;
  std::string text;
  for (int number = 1; std::getline(lines, text); ++number) {
    const std::string_view line = trim(text);
    if (line.empty() || line.starts_with('#')) continue;
    if (const std::vector<std::string> words = split(line, "= \t"); words.size() == 2 && line.find(';') == line.npos) {
      if (words[0] == "dim") axes = words[1] == "3" ? 3 : 2;
      if (words[0] == "dim" || words[0] == "multiseries") continue;
    }
    std::optional<ListedTile> tile = listed_tile(line);
    if (!tile || tile->file.empty() || tile->place.size() != axes ||
        (!tiles.empty() && tiles[0].place.size() != axes)) {
      fail(ErrorCode::kFormat, "{}, line {}: expected {}, not '{}'", path, number,
           axes == 0   ? "'dim = 2' or 'dim = 3'"
           : axes == 2 ? "'name; ; (x, y)'"
                       : "'name; ; (x, y, z)'",
           line.substr(0, 80));
    }
    tiles.push_back(std::move(*tile));
  }
  if (tiles.empty()) fail(ErrorCode::kFormat, "{} lists no tile", path);
  return tiles;
}

std::string tile_list_text(const std::vector<ListedTile>& tiles) {
  std::string text =
      fmt::format("dim = {}\n{}\n", tiles[0].place.size(), tiles[0].series.empty() ? "" : "multiseries = true\n");
  for (const ListedTile& tile : tiles)
    text +=
        fmt::format("{}; {}; ({})\n", tile.file, tile.series, fmt::join(tile.place.rbegin(), tile.place.rend(), ", "));
  return text;
}

}  // namespace voxelmill
