#pragma once

#include <array>

#include "voxelmill/core/report.hpp"
#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

namespace tomo {
enum class ScanEnds;
}

/// How the command turns a raw scan into a sinogram.
struct ScanCorrection {
  std::string data = "auto";
  LazyImage flat, dark;
  Shape open_beam;
  double outliers = 0.1;
  std::optional<int> stripes;
  std::optional<double> delta_beta, energy_kev, distance_mm;
  bool keep_rings = true;
  std::optional<double> saturation;
  bool screen = true;
  Shape leave_out;
  std::string normalize = "auto";
  std::string flip = "auto";
  int bin = 1;

  void describe(OptionList& list);

  /// Of the views that are kept, upright and binned.
  struct Sinograms {
    StagePtr plain;    ///< Each view corrected by itself, which is enough to find the geometry.
    StagePtr cleaned;  ///< With outlier removal and phase retrieval.
    Shape kept;
    int stripe_radius = 0;  ///< For the stripe removal that is still to come, once the axis is known.
    bool is_tilt_series = false;
    /// At the first and the last bin, the attenuation over that in the sample's densest part.
    std::array<double, 2> truncation{};
    tomo::ScanEnds ends{};
  };
  /// `geometry` is that of `views`.
  Sinograms apply(const StagePtr& views, const Geometry& geometry, const Execution& execution, Report& report) const;
};

}  // namespace voxelmill
