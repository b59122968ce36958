#pragma once
// The line about which pairs of images are mirror images.

#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill::tomo {

/// Host images of float32 (rows, columns), all of one size. A symmetric image is paired with itself.
struct MirrorPair {
  Array front, back;
};

struct MirrorLine {
  double column = 0;      ///< Where it crosses the middle row.
  double lean = 0;        ///< In radians, towards later columns in later rows.
  double lean_error = 0;  ///< A standard error. It is infinite if the images do not tell the lean.
  /// Leans around it, and how badly each fits, relative to the best.
  std::vector<double> tried, misfits;
};

/// Starts from an upright line at `column`, and fits from coarse to fine by Gauss and Newton's method. `aspect` is a
/// pixel's height over its width. The images may differ by what is constant along short runs of a row, as a beam's
/// bands are, and the back may have sunk a little. The error comes from how much the tiles of the images disagree.
MirrorLine fit_mirror_line(const std::vector<MirrorPair>& pairs, double column, double aspect);

}  // namespace voxelmill::tomo
