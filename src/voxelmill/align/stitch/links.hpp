#pragma once
// What the overlap of two tiles says about their places.

#include "voxelmill/align/stitch/tiles.hpp"

namespace voxelmill::mosaic {

using Places = std::vector<Vector>;

struct Link {
  enum Verdict { kUsed, kEmpty, kNoMatch, kAmbiguous, kContradicted };

  int64_t first = 0, second = 0;
  Verdict verdict = kEmpty;
  /// The second tile's place less the first's, and the inverse of its covariance.
  Vector offset = Vector::Zero();
  Square information = Square::Zero();
  double correlation = 0;
  /// Whether it rests on so few features that they may be others which look alike.
  bool is_weak = true;
  /// Whether the first, and the second, shows anything in the overlap. Known only if no match was found.
  std::array<bool, 2> has_structure{true, true};
  /// For fitting it again: where in the first tile the two agree most, and the error that a poor match adds.
  Whole best_place = Whole::Zero();
  double added_error_px = 0;
};

/// Changes the layers of a piece of a tile that starts at this place.
using Correction = std::function<void(Layers& layers, const Whole& start)>;

/// The information of a measurement to which an error of `error_px` along every axis is added.
Square blunted(const Square& information, double error_px);

/// The pairs of tiles that overlap enough to be compared, each tile with those that it overlaps most. Pairs that meet
/// only at a corner are left out unless `with_corners` is set.
std::vector<Link> overlapping_pairs(const Places& places, const Whole& shape, bool with_corners);

/// Compares the link's tiles at offsets within `reach` of `expected`, and fills the link in.
void measure_link(const Tiles& tiles, const Vector& expected, const Vector& reach, Link& link);
/// Fits a measured link again, on corrected tiles. It stays as it is if that fails.
void refit_link(const Tiles& tiles, const Correction& correct, Link& link);

}  // namespace voxelmill::mosaic
