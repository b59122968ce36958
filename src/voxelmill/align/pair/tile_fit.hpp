#pragma once

#include <numbers>
#include <optional>

#include "voxelmill/align/pair/normal_equations.hpp"
#include "voxelmill/align/pair/tile_sums.hpp"

namespace voxelmill {

/// How the tiles of one pyramid level lie in the reference frame.
struct TileLayout {
  /// The pixels over which blurred white noise is correlated.
  double noise_area() const { return 4 * std::numbers::pi * sigma * sigma; }

  int64_t across = 0;
  int side = 0;
  Matrix to_frame;   ///< From the level's pixels.
  double sigma = 1;  ///< The level's whole blur, in its own pixels.
};

/// The shift that each of 6 by 6 parts of a frame would still like, scaled to a length of 1 in all. Two fits whose
/// pulls are alike err alike.
using Pulls = std::array<float, 72>;

/// What a wider model would change.
struct Widening {
  double corner_px = 0;   ///< How far it would move the corners.
  double deviations = 0;  ///< The largest of its added parameters, in standard errors.
};

/// One Gauss-Newton step from the sums of all tiles, and what they say of the fit so far.
///
/// A tile's weight falls with its residual variance, which tames changed regions and follows shot noise, and rises
/// with its share of signal. Besides a gain and offset for the frame, each tile has an offset of its own, which is held
/// back as far as noise alone explains it. So shading does not pull the answer, and smooth ramps still count.
class TileFit {
 public:
  TileFit(Model model, const Extent& extent, const TileLayout& layout, const std::vector<TileSums>& sums);

  struct Step {
    Parameters motion{};  ///< In the extent's unit coordinates, to be applied before the current transform.
    double gain = 1;      ///< m becomes m · gain + offset.
    double offset = 0;
  };
  /// `damping` from 0 to 1 is how much of the gradients' disagreement is counted as slope. None if nothing fixes it.
  std::optional<Step> step(double damping) const;
  /// The gain and offset alone.
  Step brightness_step() const;

  /// `brightness` with the rise of noise with value that the tiles show. They must have been summed without one.
  Brightness with_noise_model(Brightness brightness) const;

  int tile_count() const { return static_cast<int>(tiles_.size()); }
  /// At the frame's corners: from the scatter between tiles, or from the noise if that gives more. Infinite if some
  /// motion is not fixed beyond chance, as along stripes.
  double uncertainty_px() const;
  /// Of the parameters, as for uncertainty_px.
  std::optional<NormalEquations::Square> covariance() const;
  /// The same sums, fitted by another model.
  TileFit under(Model model) const;
  Widening widening(Model wider) const;
  /// The typical shift that a tile would still like.
  double residual_px() const;
  /// The root mean square of the shifts that whole parts of the frame would still like, noise apart; 0 unless it is
  /// clear.
  double bend_px() const;
  /// Each tile's correlation of gradients, weighted: their sum, and their mean square.
  double agreement() const;
  double agreement_power() const;
  /// The correlation of the gradients over all tiles.
  double correlation() const;
  /// For a few objects on an empty field: the share of their detail that agrees, or 0 if chance could give as much.
  double agreement_of_objects() const;
  /// The middle of the detail that both frames share, in the reference.
  Point centre_of_detail() const;
  Pulls pulls() const;

 private:
  struct Tile {
    TileSums sums;
    Point centre;                              ///< In unit coordinates.
    std::array<Point, kMostParameters> basis;  ///< In the level's pixels.
    double variance;
    double energy;
    std::array<double, 3> trust{};
    double weight = 1;
  };
  /// Over (gx, gy, s, 1), and against e, with the tile's own offset taken out.
  struct Moments {
    std::array<std::array<double, 4>, 4> left;
    std::array<double, 4> right;
  };

  /// Which of the 6 by 6 parts of the frame holds it.
  int part_of(const Tile& tile) const;
  Moments moments_of(const Tile& tile, double damping) const;
  void add(NormalEquations& equations, const Tile& tile, const Moments& moments, double weight) const;
  NormalEquations::Vector score_of(const Tile& tile, const std::array<double, 4>& right) const;

  Model model_;
  Extent extent_;
  TileLayout layout_;
  std::vector<Tile> tiles_;
  double pixels_ = 0;
  double covered_ = 0;     ///< The pixels that both frames have, with or without detail.
  double mean_share_ = 1;  ///< How much of a tile's mean counts.
};

}  // namespace voxelmill
