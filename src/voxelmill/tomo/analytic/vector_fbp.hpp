#pragma once
// Filtered backprojection of a vector beam whose views turn about an axis.
//
// The views are first resampled onto a detector whose rows run along the orbit, unless they do already; see LevelViews.
// - A circular cone then goes the way of a ConeBeam.
// - Any other circle, and a laminography, have the formula of Feldkamp, Davis and Kress in the form that holds for a
//   detector at any slant (Lauritsch and Härer, Proc. SPIE 3338, 1998, for parallel rays). Each view is backprojected
//   along its own rays. A laminography lacks a cone of frequencies about the axis, and so does its result.
// - A helix is rebinned to fans that are parallel as seen along the axis, and each voxel takes a weighted mean of the
//   half turns that see it from one direction (Stierstorfer and others, Phys. Med. Biol. 49, 2004).
// The filtered views are computed once, and kept on the device, on the host or in a file, wherever they fit.

#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

StagePtr vector_fbp(const StagePtr& sinogram, const ScanGrid& scan_grid, const FbpOptions& options);
/// Its transpose without the mask, from the whole volume into (views, rows, bins).
void vector_fbp_transposed(Queue& queue, const ScanGrid& scan_grid, const FbpOptions& options, const Array& volume,
                           const Array& sinogram);

}  // namespace voxelmill::tomo
