#pragma once
// A scan's flats and darks stay fit for its views by going through the same steps.

#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

/// Calls `build` on the input, and again on the flats and on the darks that it carries. `build` must treat all frames
/// alike and keep their number, and the stages of two calls must share nothing that changes. It sees no scan.
///
/// A step that is not built through this loses the flats and darks, and `recon` then names that step.
StagePtr with_references(StagePtr input, const Build& build);

/// The same for a step that may also mix neighbouring frames, which flats and darks that lie among the views do not
/// survive.
StagePtr with_references(StagePtr input, bool mixes_frames, const Build& build);

/// The input, with its scan changed by `change` if it has one.
StagePtr with_scan(StagePtr input, const std::function<void(Scan&)>& change);

}  // namespace voxelmill
