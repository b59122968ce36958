#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/jobs/stitch/stitch_job.hpp"

namespace voxelmill {

std::vector<CatalogEntry> stitch_entries() {
  return {{"stitch", "Aligning", "Join the tiles of a mosaic, in 2D or 3D", operation_of(run_stitch), "tiles"}};
}

}  // namespace voxelmill
