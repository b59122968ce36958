#include "voxelmill/jobs/stitch/stitch_job.hpp"

#include <algorithm>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/stored.hpp"
#include "voxelmill/io/text/tile_list.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

/// The files that the tiles are read from, in order.
std::vector<fs::path> files_of(const Stage& tiles, const std::string& input_path) {
  std::vector<fs::path> files;
  for (const Stored* source : sources_of(tiles.origin())) {
    for (const FileStamp& stamp : source->stamps) {
      if (stamp.path != input_path) files.emplace_back(stamp.path);
    }
  }
  return files;
}

/// Tiles with a file each are found by name. Any others are taken in the list's order.
std::vector<double> listed_positions(const std::string& path, const std::vector<fs::path>& files, int64_t count) {
  std::vector<ListedTile> listed = read_tile_list(path);
  require(std::ssize(listed) == count, "{} lists {} tiles, but there are {}", path, listed.size(), count);
  const auto name_in = [](const ListedTile& tile) { return fs::path(tile.file).filename(); };
  std::vector<double> numbers;
  for (int64_t tile = 0; tile < count; ++tile) {
    auto entry = listed.begin() + tile;
    if (std::ssize(files) == count && entry->series.empty() && name_in(*entry) != files[tile].filename()) {
      entry = std::ranges::find(listed, files[tile].filename(), name_in);
      require(entry != listed.end(), "{} does not list the tile {}", path, files[tile].filename().string());
    }
    numbers.insert(numbers.end(), entry->place.begin(), entry->place.end());
  }
  return numbers;
}

std::string positions_text(const std::string& path, const Report& report, const std::vector<fs::path>& files,
                           const std::string& input_path) {
  const auto& places = std::get<std::vector<std::vector<double>>>(report["positions_px"]);
  const bool has_own_files = files.size() == places.size();
  std::vector<ListedTile> tiles;
  for (size_t tile = 0; tile < places.size(); ++tile) {
    const fs::path file = has_own_files ? files[tile] : fs::path(input_path);
    const std::string name =
        file.empty() ? "tiles" : fs::proximate(fs::absolute(file), fs::absolute(path).parent_path());
    tiles.push_back({name, has_own_files ? "" : std::to_string(tile), places[tile]});
  }
  return tile_list_text(tiles);
}

}  // namespace

void StitchJob::describe(OptionList& list) {
  options.describe(list);
  list.add("positions", positions, "Take the positions from this TileConfiguration.txt of Fiji's").input_path();
  list.add("save_positions", save_positions, "Write the positions that were found to this file, in the same form")
      .output_path();
}

Outcome run_stitch(StagePtr tiles, const StitchJob& job, Context& context) {
  const std::vector<fs::path> files = files_of(*tiles, context.input_path);
  const Layout& layout = tiles->layout();
  StitchOptions options = job.options;
  if (!job.positions.empty() && layout.ndim() > 0) {
    require(options.positions_px.empty(), "give positions or positions_px, not both");
    options.positions_px = listed_positions(job.positions, files, layout.shape[std::max(layout.axis('M'), 0)]);
  }
  const Outcome stitched = stitch(std::move(tiles), options, context.execution);
  const auto conclude = [stitched, files, &job, &context] {
    Report report = stitched.report();
    if (!job.save_positions.empty())
      context.write_side_file(job.save_positions,
                              positions_text(job.save_positions, report, files, context.input_path));
    return report;
  };
  return {stitched.stage, conclude};
}

}  // namespace voxelmill
