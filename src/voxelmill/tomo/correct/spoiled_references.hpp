#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

struct SpoiledReferences {
  Shape flats, darks;
};

/// The flats and darks that were dropped, or taken with the shutter in the wrong state, judged by the level of some of
/// their rows. `darks` may be null. `places` and `exposures` have an entry for each flat. At least one of each is kept.
///
/// A dark is spoiled if it is 0.3% of the beam away from the unlit ones, and a flat if it is 5% away from the lit ones
/// at its place; both must also be five times further than the others scatter.
SpoiledReferences spoiled_references(const StagePtr& flats, const StagePtr& darks, const std::vector<double>& places,
                                     const std::vector<double>& exposures, float saturation);

}  // namespace voxelmill::tomo
