#pragma once

#include <vector>

#include "voxelmill/resample/merge.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Result i merges `taps` inputs from starts[i] on, clamped, under weights[i · taps + k]. Weights of 0 are passed over,
/// and no start is below the one before.
struct AxisTable {
  Merge merge = Merge::kWeightedSum;
  int64_t taps = 1;
  double spacing = 1;  ///< Of the results, in inputs; 0 if the axis is dropped.
  std::vector<int> starts;
  std::vector<float> weights;
  /// For blocks that lie side by side: what each one's sum is divided by. Otherwise 0.
  int64_t divisor = 0;
};

/// Samples `spacing` apart, whose cells start at the same edge as the old ones.
inline AxisMap edge_to_edge(double spacing) { return {(spacing - 1) / 2, spacing}; }

inline constexpr int64_t kLongestTableAxis = (1 << 30) - 1;
/// Throws unless a table can be made for an axis of this length. Call it first, as a table grows with the length.
void require_table_fits(int64_t length, std::string_view operation);

struct AxisPass {
  int axis;
  AxisTable table;
};

/// Applies each table along its own axis, one after another. All merge in one way. Sums are rounded to `dtype` only at
/// the end. A pass that drops its axis must be the only one.
StagePtr resample_axes(StagePtr input, std::vector<AxisPass> passes, DType dtype, std::string_view operation);

/// The CPU's way with an axis that has few values after it, and whose results lie far apart. The arrays have shape
/// (lines, positions, inner); `in` starts at position `origin`, and `out` at result `first` and at `place`.
void resample_lines(const AxisTable& table, const Array& in, int64_t origin, const Array& out, int64_t first,
                    int64_t place);

}  // namespace voxelmill
