#pragma once

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct DenoiseOptions {
  double strength = 1;
  bool removed = false;
  /// The noise, as the report gives it. Each list has one entry, or one for each channel; `spectrum` has 68 for that.
  /// Without `gain` and `read_noise` it is measured.
  std::vector<double> gain, offset, read_noise, spectrum;

  void describe(OptionList& list);
};

/// Measures each channel's noise now, stabilises its variance, and filters groups of like blocks together. An axis T
/// is denoised in time and an axis Z in depth, if they have at least 8 and 4 samples; any other frames one by one. The
/// result is float32, with NaN where the input is invalid. Tiles give the same bytes as the whole.
///
/// Reports "gain", "offset", "read_noise" and "spectrum", with an entry for each channel, and "across".
Outcome denoise(StagePtr input, const DenoiseOptions& options, const Execution& execution);
Image denoise(const Image& image, const DenoiseOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
