#pragma once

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
};

/// Exact for the native types, in one pass for integers and two for float32. Other types are taken as float32.
Statistics statistics(const StagePtr& input, const StatisticsOptions& options = {}, const Execution& execution = {});
/// The input, with a report of those fields. `execution` must outlive it.
Outcome report_statistics(StagePtr input, const StatisticsOptions& options, const Execution& execution);

}  // namespace voxelmill
