#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/pixel/convert.hpp"
#include "voxelmill/report/preview.hpp"

namespace voxelmill {

std::vector<CatalogEntry> file_entries() {
  return {{"convert", "Files and devices", "Copy an image into another format or type",
           operation_of<ConvertOptions>(convert)},
          {"preview", "Files and devices", "Make a picture of the middle frame of any image", operation_of(preview)}};
}

}  // namespace voxelmill
