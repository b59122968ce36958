#pragma once

#include <optional>
#include <vector>

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct StatisticsOptions {
  std::vector<double> percentiles;
  void describe(OptionList& list);
};

/// Of the finite values; NaN if there is none.
struct Statistics {
  int64_t count = 0;
  double minimum = 0;
  double maximum = 0;
  double mean = 0;
  std::vector<double> percentiles;  ///< Linear between neighbouring ranks, as in NumPy.
  /// The minimum and maximum of 32 and 64-bit integers, if they fit. A double has only 53 bits.
  std::optional<std::pair<int64_t, int64_t>> whole_range;
};

/// Exact, in one pass for integers of up to 16 bits, and two for float32. Percentiles of wider types take up to five.
Statistics statistics(const StagePtr& input, const StatisticsOptions& options = {}, const Execution& execution = {});
/// The input, with a report of those fields. `execution` must outlive it.
Outcome report_statistics(StagePtr input, const StatisticsOptions& options, const Execution& execution);

}  // namespace voxelmill
