#pragma once

#include <map>
#include <memory>

#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/align/pair/tile_fit.hpp"

namespace voxelmill {

/// A pyramid level after blurring, without the margin that the blur spoiled.
struct BlurredLevel {
  Array pixels;  ///< None if nothing is left.
  Matrix to_frame;
  double sigma = 1;
};

/// The best of the million or so transforms that a search tries reaches about five by chance.
constexpr double kLeastSignificance = 7;
constexpr double kOverwhelmingSignificance = 20;
/// In standard deviations of a contest.
constexpr double kClearlyWorse = 4;

struct Refinement {
  Matrix matrix;
  double uncertainty_px = 0;
  double residual_px = 0;
  /// By how many standard deviations the frames agree better than at transforms that are known to be wrong.
  double significance = 0;
  /// The model that was fitted; never kAuto.
  Model model = Model::kShift;
  /// The last measurement.
  std::shared_ptr<const TileFit> fit;
  /// The significance without what a few objects add to it.
  double tile_significance = 0;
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

  /// For each rival, by how many standard deviations it fits worse than `matrix`; negative if it fits better.
  std::vector<double> contest(Queue& queue, Pyramid& moving, const Matrix& matrix,
                              const std::vector<Matrix>& rivals) const;
  const Extent& extent() const { return extent_; }
  /// Of the reference.
  const std::map<int, BlurredLevel>& levels() const { return levels_; }
  BlurredLevel blurred(Queue& queue, Pyramid& pyramid, int level, bool is_reference) const;

 private:
  double sigma_;
  int finest_ = 0;
  Extent extent_;
  std::map<int, BlurredLevel> levels_;
};

}  // namespace voxelmill
