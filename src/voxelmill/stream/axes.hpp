#pragma once
// Stages that reorder or rename axes, and adapters that let an operation assume the order it likes.

#include <functional>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

using Build = std::function<StagePtr(StagePtr input)>;

/// Axis i of the result is axis order[i] of the input.
StagePtr transpose(StagePtr input, std::vector<int> order);
/// The same elements under other metadata.
StagePtr relabel(StagePtr input, Metadata metadata);
/// The elements at index 0 of `axis`, without that axis. It must not be the axis of a scan's views.
StagePtr without_axis(StagePtr input, int axis);
/// For colour functions. An input without an S axis is refused, unless it is a bare array: then its last axis becomes
/// S.
StagePtr as_color(StagePtr input, std::string_view operation);

/// The positions of a layout's Y and X axes, or of Z, Y and X if `count` is 3. Without those letters they are the last
/// axes that are not colour samples or, for Z, channels. Throws, naming `operation`, if there are too few.
std::vector<int> spatial_axes(const Layout& layout, int count, std::string_view operation);

/// The axis that a letter names. Throws, naming `option`, if there is none.
int axis_named(const Layout& layout, char letter, std::string_view option);
/// The axes that a list of `count` values is for: rows and columns if it has one or two, and planes too if it has
/// three.
std::vector<int> listed_axes(const Layout& layout, size_t count, std::string_view operation);

/// Calls `build` on the input with the axes at `positions` moved to the end, in that order, and moves them back in the
/// result, which must have as many axes. Nothing is copied if they are there already.
StagePtr with_axes_last(StagePtr input, const std::vector<int>& positions, const Build& build);

}  // namespace voxelmill
