#pragma once
// Stages made of other stages' frames, and what the steps on raw scans share.

#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// The frames `indices` of the first axis. The input is asked for at most `batch` frames at a time, which bounds the
/// memory of a step that needs whole frames.
StagePtr take_frames(const StagePtr& input, const std::vector<int64_t>& indices, int64_t batch = INT64_MAX);
/// The frames of several stages of one frame shape and type, one after the other.
StagePtr join_frames(const std::vector<StagePtr>& inputs);
/// first, first + 1, ... up to `end`.
std::vector<int64_t> index_range(int64_t first, int64_t end);

/// Throws, naming `operation`, unless the layout is a real (views, bins) or (views, rows, bins).
void check_scan(const Layout& layout, std::string_view operation);
/// The first row of a box of a scan, and the number of its rows. A scan of two axes has one row.
inline int64_t first_row_of(const Box& box) { return box.ndim() == 3 ? box.start[1] : 0; }
inline int64_t rows_of(const Shape& shape) { return shape.size() == 3 ? shape[1] : 1; }
/// Some views and rows of a scan, as float32 (views, rows, bins) on the host. The stage is prepared for `queue`.
Array scan_part(Queue& queue, const Stage& scan, int64_t first_view, int64_t views, int64_t first_row, int64_t rows);

}  // namespace voxelmill::tomo
