#pragma once

#include <atomic>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// A float32 volume times `scale`.
StagePtr scaled_values(const StagePtr& volume, double scale);

/// A float32 volume in an unsigned type, with `low` at 0 and `high` at its largest value. `clipped` gains the number
/// of values outside of that, in whatever is computed.
StagePtr in_levels(const StagePtr& volume, DType dtype, double low, double high,
                   std::shared_ptr<std::atomic<int64_t>> clipped);

}  // namespace voxelmill::tomo
