#pragma once

#include <array>
#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct GrayOptions {
  std::array<double, 3> weights{0.2126, 0.7152, 0.0722};
  bool keep_rgb = false;
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// The weighted sum of red, green and blue, without the colour axis. Alpha is ignored.
/// With `keep_rgb` the sum stands in all three samples, and alpha is kept.
StagePtr gray(StagePtr input, const GrayOptions& options);
Image gray(const Image& image, const GrayOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
