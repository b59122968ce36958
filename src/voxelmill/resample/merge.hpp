#pragma once
// Three ways to fold values into one. merge.kernel has the same.

#include <cmath>
#include <cstdint>
#include <span>

#include "voxelmill/core/dtype.hpp"

namespace voxelmill {

/// Minima and maxima pass over NaN, and are NaN only if every value is.
enum class Merge { kWeightedSum, kMinimum, kMaximum };

/// A row to merge, and its weight in a sum.
struct WeightedRow {
  const void* values;
  float weight;
};

/// out[i] is the merge of element i of one or more rows, in their order. Both types are native. Sums are
/// rounded from `place` on, as stream/rounding.hpp says.
void merge_rows(Merge merge, std::span<const WeightedRow> rows, DType type, void* out, DType out_type, int64_t count,
                int64_t place = 0);

/// Folds a row of any type into the minima or maxima so far.
template <class T>
void fold_extremes(Merge merge, const T* values, T* results, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const bool beats = merge == Merge::kMinimum ? values[i] < results[i] : values[i] > results[i];
    results[i] = beats || std::isnan(results[i]) ? values[i] : results[i];
  }
}

}  // namespace voxelmill
