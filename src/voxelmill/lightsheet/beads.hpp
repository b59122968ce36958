#pragma once

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct BeadOptions {
  Shape radius{15, 10, 10};

  void describe(OptionList& list);
};

/// The PSF of each channel of one image or volume of beads. Beads are the peaks that stand well above the noise, lie
/// wholly inside, and are within a factor of two of the usual brightness. Each is centred to a fraction of a voxel and
/// normalised, and a voxel of the PSF is the mean of their middle half, which passes over neighbours and hot pixels.
///
/// Reports "beads": how many each channel had.
Outcome average_beads(StagePtr input, const BeadOptions& options, const Execution& execution);

}  // namespace voxelmill
