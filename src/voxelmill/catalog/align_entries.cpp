#include "voxelmill/align/stack/scan_lines.hpp"
#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/jobs/align/operations.hpp"

namespace voxelmill {

std::vector<CatalogEntry> align_entries() {
  return {
      {"align", "Aligning", "Remove drift, rotation and deformation from a stack, or align its channels",
       operation_of(run_align), "stack"},
      {"align_lines", "Aligning", "Remove the offset of alternate lines that a bidirectional scan leaves",
       operation_of<AlignLinesOptions>(align_lines)},
      {"warp", "Aligning", "Resample frames or volumes through a matrix, or through saved transforms",
       operation_of(run_warp)},
      {"register", "Aligning", "Find how one frame or volume has moved against another", operation_of(run_register),
       "reference", Role::kMeasurement},
      {"sift", "Aligning", "Find the SIFT keypoints of one frame, strongest first", operation_of(run_sift), "image",
       Role::kMeasurement},
  };
}

}  // namespace voxelmill
