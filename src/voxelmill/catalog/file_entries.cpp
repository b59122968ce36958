#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/pixel/convert.hpp"

namespace voxelmill {

std::vector<CatalogEntry> file_entries() {
  return {{"convert", "Files and devices", "Copy an image into another format or type",
           operation_of<ConvertOptions>(convert)}};
}

}  // namespace voxelmill
