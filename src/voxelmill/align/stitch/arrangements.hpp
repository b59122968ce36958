#pragma once
// Where the options, or else the tiles' metadata, say that the tiles lie.

#include "voxelmill/align/stitch/stage_survey.hpp"
#include "voxelmill/align/stitch/stitch.hpp"

namespace voxelmill::mosaic {

/// `layout` has axes as for Tiles. The first arrangement is the one given. For a grid, its other orders follow.
std::vector<Arrangement> arrangements_of(const Layout& layout, const Whole& tile, const StitchOptions& options);

}  // namespace voxelmill::mosaic
