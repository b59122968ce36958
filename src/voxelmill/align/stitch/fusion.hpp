#pragma once
// Blends placed tiles into one image.

#include "voxelmill/align/stitch/shading.hpp"
#include "voxelmill/align/stitch/stitch.hpp"

namespace voxelmill::mosaic {

/// Moves the places so that the mosaic starts at 0 and `anchor` lies on whole pixels, and gives the mosaic's size.
/// A tile covers the pixels whose centres lie within its own.
Whole fit_canvas(Places& places, const Whole& tile, size_t anchor);

/// `tiles` has a native type, and axes as for Tiles. The result is float32, and lacks the axis M.
///
/// Each pixel is the mean of the tiles that cover it, weighted by the product of the distances to their edges; or,
/// without `blend`, that of the greatest weight. NaN is passed over where another tile has a value. A tile within
/// 0.03 px of whole pixels along an axis is not interpolated along it.
StagePtr fuse(const StagePtr& tiles, const Places& places, const Whole& canvas, const Shading& shading,
              const StitchOptions& options);

}  // namespace voxelmill::mosaic
