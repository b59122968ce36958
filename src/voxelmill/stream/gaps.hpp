#pragma once
// Pixels that hold an image's invalid value, such as a detector's gaps. Each function returns an image without one, or
// whose one is NaN, as it is.

#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

bool has_marked_gaps(const Layout& layout);
/// As float32, with NaN in the gaps.
StagePtr gaps_as_nan(StagePtr input);
/// Calls `build` on the input as float32, with each gap interpolated from the nearest pixels of its row or column
/// within 40, or else 0. Its result, which must keep the shape, becomes `dtype` and gets the gaps back: as NaN, or as
/// an integer type's largest value.
StagePtr around_gaps(StagePtr input, DType dtype, const Build& build);
/// For an operation that moves or merges pixels: calls `build` on gaps_as_nan(input), so that whatever a gap touches is
/// invalid, and marks that in `dtype` in the same way.
StagePtr spreading_gaps(StagePtr input, DType dtype, const Build& build);

}  // namespace voxelmill
