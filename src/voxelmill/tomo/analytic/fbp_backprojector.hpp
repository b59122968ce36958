#pragma once
// The backprojection of filtered views: each pixel sums the views, interpolated linearly where it falls, over its
// depth squared.

#include "voxelmill/tomo/analytic/ramp_filter.hpp"

namespace voxelmill::tomo {

/// The bins on which the grid falls, up to where filtered views have died away.
Span smear_span(const Setup& setup);
/// The slices that a GPU works through for the slab of a cone, since it takes them in fixed runs.
int64_t smeared_slices(const Slab& slab);
/// From (views, rows, span) into (slices, y, x).
void smear(Queue& queue, const Setup& setup, const Slab& slab, Span span, const Array& filtered, const Array& volume);
/// Its transpose, for the whole volume.
void smear_transposed(Queue& queue, const Setup& setup, Span span, const Array& volume, const Array& filtered);

}  // namespace voxelmill::tomo
