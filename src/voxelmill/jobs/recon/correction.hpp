#pragma once

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

/// How the command turns a raw scan into a sinogram.
struct ScanCorrection {
  std::string data = "auto";
  LazyImage flat, dark;
  Shape open_beam;
  double outliers = 0.1;
  std::optional<int> stripes;
  std::optional<double> delta_beta, energy_kev, distance_mm;

  void describe(OptionList& list);

  struct Sinograms {
    StagePtr plain;    ///< Each view corrected by itself, which is enough to find the centre.
    StagePtr cleaned;  ///< With phase retrieval and stripe removal.
  };
  Sinograms apply(const StagePtr& views, const Geometry& geometry, const Execution& execution) const;
};

}  // namespace voxelmill
