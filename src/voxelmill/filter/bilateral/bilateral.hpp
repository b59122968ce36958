#pragma once

#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct BilateralOptions {
  int radius = 3;
  std::optional<double> sigma_space;
  std::optional<double> sigma_range;
  bool volume = false;
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// Edge-preserving smoothing (Tomasi and Manduchi 1998): the mean over a square window, weighted by
/// exp(-distance² / 2 sigma_space² - difference² / 2 sigma_range²). For colour, the difference is the Euclidean one
/// over all samples (at most four). Borders clamp. NaN and infinity spread over the window as NaN.
/// Weights are within 1e-5 of exact.
///
/// sigma_space defaults to max(1, radius / 2). Without sigma_range, the noise is measured and stabilised as in denoise,
/// and the range is 2.5 times that noise, times the square root of the number of samples. One model serves a whole
/// stack.
StagePtr bilateral(StagePtr input, const BilateralOptions& options);
Image bilateral(const Image& image, const BilateralOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
