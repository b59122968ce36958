#pragma once
// Operations that only move elements. They are exact for every type.

#include <string>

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

/// The image keeps the place that it covered, so its origin stays.
StagePtr flip(StagePtr input, const FlipOptions& options);
StagePtr crop(StagePtr input, const CropOptions& options);
StagePtr pad(StagePtr input, const PadOptions& options);
/// Samples beyond those that `order` names, such as alpha, stay where they are.
StagePtr swap_channels(StagePtr input, const SwapChannelsOptions& options);

/// The indices that pad an axis of `length`, for select_along.
Shape padded_indices(int64_t length, int64_t before, int64_t after, PadMode mode);

}  // namespace voxelmill
