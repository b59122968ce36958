#pragma once

#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// Pixels of margin around a frame's spline coefficients: enough for every tap of a point within the frame.
constexpr int kSplineMargin = 2;

/// The symmetric filter that turns samples into cubic B-spline coefficients, cut where it falls below 1e-7.
std::vector<float> spline_prefilter();
/// The coefficients of frames (n, y, x) that repeat their edge, as float32 of shape (n, y + 4, x + 4).
Array spline_coefficients(Queue& queue, const Array& frames);
/// The same for volumes (n, z, y, x), with the margin along z too.
Array volume_spline_coefficients(Queue& queue, const Array& volumes);

}  // namespace voxelmill
