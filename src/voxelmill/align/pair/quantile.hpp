#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace voxelmill {

/// The value below which `share` (under 1) of the items lie. There must be some.
template <class Items, class Value = std::identity>
double quantile(const Items& items, double share, const Value& value_of = {}) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(value_of(item));
  const auto chosen = values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

}  // namespace voxelmill
