#pragma once
// The formulas of arithmetic.hpp for values that float32 cannot hold.

#include "voxelmill/pixel/arithmetic.hpp"

namespace voxelmill {

/// As combine, but for kFlatField and kOutlier. Either all arrays are float64; or each is int64 or uint64, p and q are
/// 1 or -1, and the result is exact, and then saturated.
void combine_wide(Queue& queue, const Combination& how, const Array& a, const Array& b, const Array& c,
                  const Array& out);

}  // namespace voxelmill
