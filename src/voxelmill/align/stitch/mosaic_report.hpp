#pragma once

#include "voxelmill/align/stitch/placement.hpp"
#include "voxelmill/align/stitch/shading.hpp"
#include "voxelmill/core/report.hpp"

namespace voxelmill::mosaic {

/// What stitch.hpp lists, but for the array. Places have the last `axes` of (z, y, x). Warns of doubtful tiles.
Report mosaic_report(const PlacedTiles& placed, const Shading& shading, const Whole& tile, int axes);

}  // namespace voxelmill::mosaic
