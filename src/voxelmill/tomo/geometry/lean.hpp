#pragma once

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill::tomo {

struct Lean {
  double degrees = 0;  ///< Towards later bins in later rows.
  double error_deg = 0;
  double center = 0;  ///< The axis's bin, in the middle row or in the row that a cone's source faces.
  /// Whether it is four times its error, and moves the end rows by a quarter of a bin.
  bool matters = false;
  /// Leans around it, and how badly each fits, relative to the best.
  std::vector<double> tried_deg, misfits;
};

/// Finds how the axis leans across the detector, starting from the geometry's centre. Opposite views are mirror images
/// about it; so is the mean of a full turn of a fan or cone, which is taken from 240 views at most. Gives none for
/// fewer than 16 rows, a tilted detector, or a scan without opposite views.
std::optional<Lean> find_lean(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution);

}  // namespace voxelmill::tomo
