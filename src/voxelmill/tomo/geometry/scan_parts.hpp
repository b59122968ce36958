#pragma once
// What the steps on raw scans share.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// A scan's views alone, along the first axis, with its flats and darks in stacks of their own. Any other image comes
/// back as it is.
StagePtr views_of(StagePtr frames);

/// Throws, naming `operation`, unless the layout is a real (views, bins) or (views, rows, bins).
void check_scan(const Layout& layout, std::string_view operation);
/// The first row of a box of a scan, and the number of its rows. A scan of two axes has one row.
inline int64_t first_row_of(const Box& box) { return box.ndim() == 3 ? box.start[1] : 0; }
inline int64_t rows_of(const Shape& shape) { return shape.size() == 3 ? shape[1] : 1; }
/// The same elements under a layout that has one more or one fewer axis of length 1, or as many: between a single slice
/// or row and a stack of one.
StagePtr with_shape(const StagePtr& input, Layout layout);
/// The same views and rows, with all the bins that `scan` has.
Box with_whole_rows(Box box, const Layout& scan);
/// Some views and rows of a scan, as float32 (views, rows, bins) on the host. The stage is prepared for `queue`.
Array scan_part(Queue& queue, const Stage& scan, int64_t first_view, int64_t views, int64_t first_row, int64_t rows);

}  // namespace voxelmill::tomo
