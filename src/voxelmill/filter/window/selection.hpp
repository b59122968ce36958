#pragma once

#include <vector>

namespace voxelmill {

/// Puts the lower of two values at `low` and the higher at `high`.
struct Exchange {
  int low, high;
};

/// Exchanges that leave the median of an odd `count` of values at count / 2, whatever the values are.
std::vector<Exchange> median_exchanges(int count);

}  // namespace voxelmill
