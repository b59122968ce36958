#pragma once
// Stages that reorder or rename axes, and adapters that let an operation assume the order it likes.

#include <functional>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

using Build = std::function<StagePtr(StagePtr input)>;

/// Axis i of the result is axis order[i] of the input.
StagePtr transpose(StagePtr input, std::vector<int> order);
/// The same elements under other axis letters and voxel sizes.
StagePtr relabel(StagePtr input, std::string axes, VoxelSize voxel_size_um);
/// For colour functions. An input without an S axis is refused, unless it is a bare array: then its last axis becomes
/// S.
StagePtr as_color(StagePtr input, std::string_view operation);

/// The positions of a layout's Y and X axes, or of Z, Y and X if `count` is 3. Without those letters they are the last
/// axes that are not colour samples or, for Z, channels. Throws, naming `operation`, if there are too few.
std::vector<int> spatial_axes(const Layout& layout, int count, std::string_view operation);

/// Calls `build` on the input with the axes at `positions` moved to the end, in that order, and moves them back in the
/// result, which must have as many axes. Nothing is copied if they are there already.
StagePtr with_axes_last(StagePtr input, const std::vector<int>& positions, const Build& build);

}  // namespace voxelmill
