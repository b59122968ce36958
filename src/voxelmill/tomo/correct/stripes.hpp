#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct StripeOptions {
  int radius = 5;
  bool dead = true;
  int widest = 64;
  bool keep_rings = true;
  std::optional<double> center;
  double lean_deg = 0;

  void describe(OptionList& list);
};

/// Removes the stripes that become rings, from each sinogram of (views, bins) or (views, rows, bins), in float32. After
/// Vo, Atwood and Drakopoulos (Opt. Express 26, 2018).
///
/// A column is dead if its departure from the median of five bins has a variance, over the views, of 2.5 times the
/// mean square of most steps from bin to bin within 5 bins, or if it lies in a band that stands still. It is
/// interpolated from the nearest live ones. Then each column is sorted, and 32 of its quantiles are compared with their
/// medians over the radius. These excesses are held within two median deviations of their own median, which spares the
/// sample's peaks, and subtracted as a piecewise linear function of the value. What a real ring about the axis explains
/// is spared, and the offsets of wider bands are subtracted; column_faults.hpp says how both are told.
StagePtr remove_stripes(StagePtr sinogram, const StripeOptions& options = {});
Image remove_stripes(const Image& sinogram, const StripeOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
