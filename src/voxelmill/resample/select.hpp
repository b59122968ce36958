#pragma once
// Operations that only move elements. They are exact for every type.

#include <string>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct FlipOptions {
  std::string along = "X";
  void describe(OptionList& list);
};

struct CropOptions {
  Shape start;
  Shape shape;
  void describe(OptionList& list);
};

/// As in numpy.pad: kReflect does not repeat the edge, and kSymmetric does.
enum class PadMode { kConstant, kEdge, kReflect, kSymmetric, kWrap };

struct PadOptions {
  Shape before;
  Shape after;
  PadMode mode = PadMode::kConstant;
  double fill = 0;
  void describe(OptionList& list);
};

struct SwapChannelsOptions {
  Shape order{2, 1, 0};
  void describe(OptionList& list);
};

StagePtr flip(StagePtr input, const FlipOptions& options);
StagePtr crop(StagePtr input, const CropOptions& options);
StagePtr pad(StagePtr input, const PadOptions& options);
/// Samples beyond those that `order` names, such as alpha, stay where they are.
StagePtr swap_channels(StagePtr input, const SwapChannelsOptions& options);

/// Position i along `axis` of the result is position indices[i] of the input, or `fill` where that is -1.
StagePtr select_along(StagePtr input, int axis, Shape indices, double fill = 0);
/// The same for an array on the queue's device, into another.
void select_along(Queue& queue, const Array& in, const Array& out, int axis, const Shape& indices, double fill = 0);
/// The indices that pad an axis of `length`.
Shape padded_indices(int64_t length, int64_t before, int64_t after, PadMode mode);

/// The axis that a letter names. Throws, naming `option`, if there is none.
int axis_named(const Layout& layout, char letter, std::string_view option);
/// The axes that a list of `count` values is for: rows and columns if it has one or two, and planes too if it has
/// three.
std::vector<int> listed_axes(const Layout& layout, size_t count, std::string_view operation);

}  // namespace voxelmill
