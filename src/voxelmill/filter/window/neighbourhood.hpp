#pragma once
// Filters over a window of odd size, centred on the pixel. Borders clamp. A kernel or mask of
// three axes, or `volume`, makes one work across planes.

#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct ConvolveOptions {
  Image kernel;
  bool flip = false;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct RadiusOptions {
  int radius = 1;
  bool volume = false;
  void describe(OptionList& list);
};

struct MeanOptions {
  int radius = 1;
  bool volume = false;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct MorphologyOptions {
  RadiusOptions square;
  Image mask;
  void describe(OptionList& list);
};

/// The sum of each neighbour times the kernel's value at the same place: a correlation, unless `flip` is set. The
/// kernel is not normalised.
StagePtr convolve(StagePtr input, const ConvolveOptions& options);
/// The mean over a square.
StagePtr box(StagePtr input, const MeanOptions& options);
/// (1, 2, 1) / 4 along each axis, `radius` times over.
StagePtr binomial(StagePtr input, const MeanOptions& options);
/// The minimum or maximum under a square, or under the nonzero entries of a mask, which is not reflected. NaN is passed
/// over.
StagePtr erode(StagePtr input, const MorphologyOptions& options);
StagePtr dilate(StagePtr input, const MorphologyOptions& options);

}  // namespace voxelmill
