#pragma once
// The backprojection of filtered views: each pixel sums the views, interpolated linearly where it falls, over its
// depth squared.

#include "voxelmill/tomo/analytic/ramp_filter.hpp"

namespace voxelmill::tomo {

/// The bins on which the grid falls, up to where filtered views have died away.
Span backprojected_span(const ScanGrid& scan_grid);
/// The slices that a GPU works through for the slab of a cone, since it takes them in fixed runs.
int64_t backprojected_slices(const Slab& slab);
/// From (views, rows, span) into (slices, y, x).
void backproject_filtered(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, Span span, const Array& filtered,
                          const Array& volume);
void compile_backprojector(EarlyCompile& early, const Queue& queue, const ScanGrid& scan_grid);
/// Its transpose, for the whole volume.
void backproject_filtered_transposed(Queue& queue, const ScanGrid& scan_grid, Span span, const Array& volume,
                                     const Array& filtered);

}  // namespace voxelmill::tomo
