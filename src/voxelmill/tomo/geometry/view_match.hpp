#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill::tomo {

struct ViewMatch {
  double bins = 0, rows = 0;  ///< By how much the second view lies further on than the first.
  double correlation = 0;
};

/// Matches two smooth float32 views of (rows, bins) on the host, by their correlation at whole shifts up to `reach`,
/// and a parabola about the best. Borders clamp. A direction along which the views do not vary gets no shift.
ViewMatch match_views(const Array& fixed, const Array& moving, int reach);

}  // namespace voxelmill::tomo
