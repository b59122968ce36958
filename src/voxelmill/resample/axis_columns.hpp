#pragma once
// The CPU's way with an axis that has few values after it, and whose results lie close together: a vector of results
// picks its values out of a few vectors of its own line.

#include <functional>

#include "voxelmill/resample/axis_table.hpp"

namespace voxelmill {

/// Lines of positions [origin, origin + length), made only when they are needed, so that they stay in the cache.
struct LineSource {
  int64_t origin;
  int64_t length;
  /// Gives `count` values of a line, from its value `first` on. Called from several threads at once.
  std::function<void(int64_t line, int64_t first, int64_t count, float* to)> read;
};

/// `out` has shape (lines, results, inner), and starts at result `first` and at `place`. Uses the job's threads.
void resample_columns(const AxisTable& table, const LineSource& source, const Array& out, int64_t first, int64_t place);

}  // namespace voxelmill
