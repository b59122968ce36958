#pragma once

#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct AttenuationOptions {
  LazyImage flat;
  LazyImage dark;
  std::vector<double> flat_at;
  double outliers = 0.1;
  bool log = true;
  std::optional<double> saturation;
  bool screen = true;

  void describe(OptionList& list);
};

/// `options`, with the flats and darks of a scan's views where it has none.
AttenuationOptions with_references_of(const Metadata& views, AttenuationOptions options);

/// From counts (views, bins) or (views, rows, bins) to −log((counts − dark) / (flat − dark)), in float32.
///
/// `flat` and `dark` are one frame, or a stack that is averaged; an opened scan brings its own. With `flat_at`, flats
/// at one place are averaged, and each view takes the linear interpolation between the places on either side of it.
///
/// Flats and darks that were dropped, or taken with the shutter in the wrong state, are left out with a warning. If the
/// scan says how long each frame was exposed, the flats are scaled to each view's exposure.
///
/// The result is always finite. A pixel has no measurement if it or its flat is saturated, invalid or not finite, or if
/// its flat exceeds its dark by under 0.2% of the beam. It lies on the line between the nearest measured pixels within
/// 64 bins, and failing that is open beam. A pixel that is no brighter than the dark looks only 8 bins far, and failing
/// that has half a count. An outlier is a pixel that is brighter by the threshold than those two bins away, and than
/// its six neighbours in the views next to it.
StagePtr attenuation(StagePtr counts, const AttenuationOptions& options);
Image attenuation(const Image& counts, const AttenuationOptions& options, const Execution& execution = {});

}  // namespace voxelmill
