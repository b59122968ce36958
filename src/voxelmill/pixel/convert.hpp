#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct ConvertOptions {
  std::optional<DType> dtype;
  bool clip = false;

  void describe(OptionList& list);
};

/// The same values in another type, rounded to the nearest, without scaling. Unless `clip` is set, computing it throws
/// for a value that the type cannot hold, and for an image that rounding would leave with under 8 levels.
StagePtr convert(StagePtr input, const ConvertOptions& options);

}  // namespace voxelmill
