#pragma once
// A scan's flats and darks, judged and averaged.

#include <cmath>

#include "voxelmill/tomo/correct/attenuation.hpp"

namespace voxelmill::tomo {

struct References {
  /// Reads the flats and darks of `options`, for these views. Throws if the flats have no beam.
  References(const Layout& views, const AttenuationOptions& options);

  /// Where a view lies among the beams: 1.25 is a quarter of the way from the second to the third.
  double place_of(int64_t view) const;
  /// Turns a row of a view's counts into transmission, which is NaN where there is no measurement.
  void divide_row(int64_t view, int64_t row, const float* counts, float* transmission) const;
  /// The rows in which no pixel is lit, such as the gaps between a detector's modules.
  Shape unlit_rows() const;
  /// Of each view, how much beam it got for each unit that `beams` got; all 1 if the scan does not say.
  std::vector<double> relative_exposures(const Layout& views) const;

  int64_t bins = 0;
  Array dark;                    ///< float32 (pixels), on the host.
  Array beams;                   ///< float32 (places, pixels): the flats less the dark, and NaN where they are masked.
  std::vector<double> taken_at;  ///< Each place, among the views.
  double exposure = NAN;         ///< What the beams are scaled to, in the unit of Scan::exposures.
  float faintest = 0;            ///< A pixel is lit if its beam is above this.
  float saturation = NAN, invalid = NAN;  ///< Counts of either value are no measurement.
  int64_t masked_pixels = 0;
  Shape spoiled_flats, spoiled_darks;  ///< Those that were left out.
};

/// As attenuation, with each view's beam multiplied by its entry of `gains`.
StagePtr attenuation_with(const StagePtr& views, const References& references, const std::vector<double>& gains,
                          double outliers, bool takes_log);

/// Such as "3, 100 to 105", for rising indices.
std::string runs_text(const Shape& indices);

}  // namespace voxelmill::tomo
