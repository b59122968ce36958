#pragma once

#include <optional>

#include "voxelmill/lightsheet/psf_model.hpp"
#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct DeconvolveOptions {
  Image psf;
  int iterations = 10;
  bool accelerate = false;
  /// "auto", or the camera's offset: one number, or one for each channel with commas between.
  std::string background = "auto";
  /// See PsfSteps. None is off here; the command, recipes and Python turn it on for a PSF given as a file.
  std::optional<bool> psf_remove_background;
  std::optional<bool> psf_center;
  std::optional<bool> psf_resample;
  /// In place of `psf`.
  PsfModelOptions model;

  void describe(OptionList& list);
};

/// Richardson-Lucy deconvolution (Richardson 1972, Lucy 1974) of each frame, or of each volume if the PSF has three
/// axes: from a constant e, each iteration sets e to e · correlate(data / convolve(e, psf), psf). The PSF is
/// normalised, and its origin is at index shape / 2. Both steps mirror their input at the image's edges, as SciPy's
/// "reflect" does, so a flat image stays flat. The background is left out of the iterations and added back, and
/// negative data counts as zero. Missing voxels (missing.hpp) keep their value, and each update is divided by the
/// blurred mask of the others. The result is float32. The report has each channel's "background".
///
/// A volume that fits the memory budget is done whole. Otherwise tiles overlap by twelve times the PSF's root mean
/// square width, and agree with the whole to about 1e-3 of the largest value.
Outcome deconvolve_and_report(StagePtr input, const DeconvolveOptions& options, const Execution& execution);
StagePtr deconvolve(StagePtr input, const DeconvolveOptions& options, const Execution& execution = {});
Image deconvolve(const Image& image, const DeconvolveOptions& options, const Execution& execution = {});

}  // namespace voxelmill
