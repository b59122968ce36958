#pragma once
// A few rows of every frame: what the automatic checks read of a scan.

#include <functional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// Up to eight rows, spread evenly over a scan's height.
Shape sampled_rows(const Shape& scan);

/// Calls `visit` with those rows of each frame, as contiguous float32 (rows, bins) on the host: in any order, and from
/// several threads at once. Frames that must be decoded whole are decoded once.
void for_each_sampled_frame(const StagePtr& scan, const Execution& execution,
                            const std::function<void(int64_t frame, const Array& rows)>& visit);

}  // namespace voxelmill::tomo
