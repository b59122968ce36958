#pragma once
// From where the tiles are said to lie, to where they do.

#include "voxelmill/align/stitch/network.hpp"
#include "voxelmill/align/stitch/stage_survey.hpp"

namespace voxelmill::mosaic {

struct PlacedTiles {
  /// The positions that were used, once their unit and directions were settled.
  Arrangement stage;
  std::vector<Link> links;
  Solution solution;
};

/// The first arrangement is the one given; the others are tried if the tiles do not match under it. Throws, naming the
/// cause, if the tiles do not overlap or match under any.
PlacedTiles place_tiles(const Tiles& tiles, const std::vector<Arrangement>& arrangements,
                        std::optional<double> max_shift_px);
/// Fits the links that were found again on corrected tiles, and solves again.
void refit_tiles(const Tiles& tiles, const Correction& correct, PlacedTiles& placed);
/// Takes the positions as they are. Throws if they can only be in another unit.
PlacedTiles place_as_given(const Tiles& tiles, const Arrangement& arrangement);

}  // namespace voxelmill::mosaic
