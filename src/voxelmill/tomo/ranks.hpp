#pragma once
// Statistics that a few wild values do not move. Values that are not finite are passed over, and none gives NaN.

#include <vector>

namespace voxelmill::tomo {

/// The value at `share` of the way from the least to the largest, linear between ranks.
double quantile(std::vector<double> values, double share);
double median_of(std::vector<double> values);
/// The median distance from the median, scaled to be the standard deviation of normal values.
double spread_of(std::vector<double> values);
/// Each value less the one before it.
std::vector<double> steps_of(const std::vector<double>& values);

}  // namespace voxelmill::tomo
