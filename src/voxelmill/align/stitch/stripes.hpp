#pragma once

#include "voxelmill/align/stitch/patch.hpp"

namespace voxelmill::mosaic {

/// Takes out the offsets that a camera or a scan gives to single rows and columns. Two tiles share them or differ in
/// them all along a line, so they pull a shift far more than noise of their size does. The lines' means are smoothed as
/// far as the stripes outweigh the scene in them; a patch that shows no stripes stays as it is.
void remove_line_offsets(Patch& patch);

}  // namespace voxelmill::mosaic
