#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct ConvertOptions {
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// The same values in another type, rounded and saturated without scaling.
StagePtr convert(StagePtr input, const ConvertOptions& options);

}  // namespace voxelmill
