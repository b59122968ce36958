#pragma once

#include "voxelmill/pixel/statistics.hpp"

namespace voxelmill {

/// As statistics, for 32 and 64-bit integers and float64. The values are counted on the host.
Statistics wide_statistics(const StagePtr& input, const std::vector<double>& percentiles, const Execution& execution);

}  // namespace voxelmill
