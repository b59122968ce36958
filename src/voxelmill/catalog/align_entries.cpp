#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/jobs/align/operations.hpp"

namespace voxelmill {

std::vector<CatalogEntry> align_entries() {
  return {
      {"align", "Aligning", "Remove drift, rotation and stretch from a stack", operation_of(run_align), "stack"},
      {"warp", "Aligning", "Resample frames through a matrix, or through saved transforms", operation_of(run_warp)},
      {"register", "Aligning", "Find how one frame has moved against another", operation_of(run_register), "reference",
       Role::kMeasurement},
      {"sift", "Aligning", "Find the SIFT keypoints of one frame, strongest first", operation_of(run_sift), "image",
       Role::kMeasurement},
  };
}

}  // namespace voxelmill
