#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// How the views lie on the detector.
struct Misplacement {
  /// The axis runs through (center, center_row), and leans towards later bins in later rows.
  double lean_deg = 0, center = 0, center_row = 0;
  /// For each view, by how many bins and rows it has moved. Either may be empty.
  std::vector<double> bins, rows;
  double row_aspect = 1;  ///< The distance between rows, over that between bins.
};

/// Turns and moves float32 views back, by Catmull-Rom interpolation. Borders clamp.
StagePtr straightened(const StagePtr& views, const Misplacement& misplacement);

}  // namespace voxelmill::tomo
