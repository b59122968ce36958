#pragma once

#include "voxelmill/align/stack/series.hpp"

namespace voxelmill {

/// The mean frame before and after alignment, as uint8 on the host, on one scale of brightness.
struct Preview {
  Array before;
  Array after;
  int64_t frames = 0;  ///< How many were averaged.
};

/// From at most 64 frames, or fewer large ones, spread through the series, halved until the longer side is at most 1024
/// pixels.
Preview preview_alignment(const Series& series, const Alignment& alignment, const Execution& execution);

}  // namespace voxelmill
