#pragma once
// The decisions of a refinement on one level, apart from how its measurements are made.

#include "voxelmill/align/pair/refine.hpp"

namespace voxelmill {

/// Enough tiles to judge their scatter, each large enough for its own statistics.
TileLayout tile_layout_of(const BlurredLevel& reference);

/// Gauss-Newton steps, until the corners move by little. Measure under `matrix` and `brightness`, and call `advance`.
class Descent {
 public:
  enum class State { kGoing, kDone, kFailed };

  /// `is_first` says that no level came before, so that the brightness is unknown and the start rough.
  Descent(Model model, const Extent& extent, const BlurredLevel& reference, bool is_first, bool is_finest);

  State advance(const TileFit& fit);

  Matrix matrix;
  Brightness brightness;

 private:
  void apply(const TileFit::Step& step);

  Model model_;
  const Extent* extent_;
  double spacing_, reach_, tolerance_px_, moved_;
  bool needs_brightness_, may_weigh_noise_;
  int steps_ = 0;
};

/// What measurements at transforms that are known to be wrong say of chance.
class Chance {
 public:
  static constexpr int kTrials = 3;
  static Matrix wrong_transform(const Matrix& matrix, const Extent& extent, int trial);

  void add(const TileFit& wrong);
  /// As Refinement's. `sigma` is the level's blur.
  double significance_of(const TileFit& fit, double sigma) const;

 private:
  double power_ = 0, tiles_ = 0;
};

/// At the corners, if the tiles can be believed about it. A tile moves as one piece in the fit, so detail that is
/// round, or lies in few tiles, seems to fix a rotation or a stretch that it leaves open.
std::optional<double> plain_uncertainty_px(Model model, const Extent& extent, const TileLayout& layout,
                                           const TileFit& fit);

/// What sampling and interpolation leave, however low the noise.
constexpr double kInterpolationErrorPx = 0.002;

}  // namespace voxelmill
