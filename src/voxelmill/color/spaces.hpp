#pragma once
// Colour spaces, scaled as in scikit-image. Results are float32; alpha is kept, on a scale of 0 to 1.
// Integer RGB and HSV run from 0 to the type's largest value, and float from 0 to 1.
// NaN in one of the three samples makes all three NaN.

#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct ColorSpaceOptions {
  void describe(OptionList& /*list*/) {}
};

struct InRangeOptions {
  std::vector<double> low;
  std::vector<double> high;
  void describe(OptionList& list);
};

/// Hue, saturation and value, each from 0 to 1. Gray has hue 0.
StagePtr rgb_to_hsv(StagePtr input, const ColorSpaceOptions& options = {});
StagePtr hsv_to_rgb(StagePtr input, const ColorSpaceOptions& options = {});
/// From sRGB to CIE L*a*b* under D65, with L from 0 to 100.
StagePtr rgb_to_lab(StagePtr input, const ColorSpaceOptions& options = {});
/// Colours outside sRGB are clipped to it.
StagePtr lab_to_rgb(StagePtr input, const ColorSpaceOptions& options = {});
/// A uint8 mask: 255 where each of the first three samples lies within its bounds, inclusive, and else 0. Where a low
/// bound is above its high one the range wraps round, as hue does.
StagePtr in_range(StagePtr input, const InRangeOptions& options);

}  // namespace voxelmill
