#pragma once

#include <map>

#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/align/pair/tile_fit.hpp"

namespace voxelmill {

/// A pyramid level after blurring, without the margin that the blur spoiled.
struct BlurredLevel {
  Array pixels;  ///< None if nothing is left.
  Matrix to_frame;
  double sigma = 1;
};

struct Refinement {
  Matrix matrix;
  double uncertainty_px = 0;
  double residual_px = 0;
  /// By how many standard deviations the frames agree better than at transforms that are known to be wrong.
  double significance = 0;
};

/// Improves a transform on the pixels, by Gauss-Newton steps from coarse to fine.
///
/// The moving frame is read through a cubic B-spline with no prefilter, and the reference gets the same slight blur.
/// That is exact spline interpolation of blurred frames, and spreads NaN no further than the blur.
class Refiner {
 public:
  /// `sigma` is from best_smoothing.
  Refiner(Queue& queue, Pyramid& reference, double sigma);

  /// The finest level that is worth using under that blur.
  int finest_level() const { return finest_; }
  /// `start` must be right to about two pixels of `start_level`. None if the frames leave too little to compare.
  /// The significance is found only if `judge` is set. Safe from any thread.
  std::optional<Refinement> refine(Queue& queue, Pyramid& moving, Model model, const Matrix& start, int start_level,
                                   bool judge) const;

 private:
  BlurredLevel blurred(Queue& queue, Pyramid& pyramid, int level, bool is_reference) const;

  double sigma_;
  int finest_ = 0;
  Extent extent_;
  std::map<int, BlurredLevel> levels_;
};

}  // namespace voxelmill
