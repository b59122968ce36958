#pragma once
// Three ways to fold values into one. merge.kernel has the same.

#include <cmath>
#include <cstdint>

namespace voxelmill {

/// Minima and maxima pass over NaN, and are NaN only if every value is.
enum class Merge { kWeightedSum, kMinimum, kMaximum };

inline float merge_start(Merge merge) { return merge == Merge::kWeightedSum ? 0 : NAN; }

inline float merged(Merge merge, float result, float value, float weight) {
  if (merge == Merge::kWeightedSum) return weight == 0 ? result : result + weight * value;
  return std::isnan(result) || (merge == Merge::kMinimum ? value < result : value > result) ? value : result;
}

/// Folds values[i] into results[i].
void merge_row(Merge merge, const float* values, float weight, float* results, int64_t count);

}  // namespace voxelmill
