#include "voxelmill/jobs/shared_store.hpp"

#include <algorithm>

#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {

SharedStore::SharedStore(StagePtr stage, const std::string& folder, const WriteOptions& options)
    : stage_(std::move(stage)),
      folder_(folder),
      writer_(folder_, stage_->layout(), options,
              [this](const std::string& name, std::string_view content) { write_file(name, content); }) {}

void SharedStore::write_file(const std::string& name, std::string_view content) const {
  std::error_code ignored;
  std::filesystem::create_directories((folder_ / name).parent_path(), ignored);
  PendingFile file(folder_ / name, true);
  file.write(0, content);
  file.commit();
}

std::pair<std::vector<Box>, int64_t> SharedStore::unfinished(const Execution& execution) const {
  const Layout& layout = stage_->layout();
  if (layout.bytes() == 0) return {};
  const TileGrid tiles(layout.shape, plan_pump(*stage_, this, execution).tile);
  const auto exists = [&](const std::string& name) { return std::filesystem::exists(folder_ / name); };
  std::vector<Box> boxes;
  for (int64_t index = 0; index < tiles.count(); ++index) {
    if (!std::ranges::all_of(writer_.files_of(tiles[index]), exists)) boxes.push_back(tiles[index]);
  }
  return {boxes, tiles.count()};
}

}  // namespace voxelmill
