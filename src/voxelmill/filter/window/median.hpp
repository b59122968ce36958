#pragma once

#include <optional>

#include "voxelmill/filter/window/neighbourhood.hpp"

namespace voxelmill {

enum class Outliers { kBright, kDark, kBoth };

struct OutlierOptions {
  std::optional<double> threshold;
  RadiusOptions window;
  Outliers which = Outliers::kBright;
  void describe(OptionList& list);
};

/// The median over a square or cube, exact for every type. Borders clamp, and NaN counts as infinity.
StagePtr median(StagePtr input, const RadiusOptions& options);
/// Replaces by that median each pixel that lies more than `threshold` beyond it, and each NaN.
StagePtr remove_outliers(StagePtr input, const OutlierOptions& options);

}  // namespace voxelmill
