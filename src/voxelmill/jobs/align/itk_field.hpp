#pragma once

#include <string>

#include "voxelmill/align/stack/align.hpp"

namespace voxelmill {

/// One frame's transform as a MetaImage (.mha) of displacements, for ITK's DisplacementFieldTransform.
///
/// Both images have their origin at 0 and no rotation. Pixels are `canvas_spacing` apart in the aligned one and
/// `frame_spacing` in the moving one. The grid is coarse, and covers the canvas; ITK's linear interpolation of it gives
/// the transform exactly, or a homography to within its curvature over four pixels.
std::string itk_field(const Alignment& alignment, int64_t index, const Point3& canvas_spacing = {1, 1, 1},
                      const Point3& frame_spacing = {1, 1, 1});

/// Throws unless the path ends in .mha.
void check_itk_name(const std::string& path);

}  // namespace voxelmill
