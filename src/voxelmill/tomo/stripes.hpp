#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct StripeOptions {
  int radius = 10;
  bool dead = true;

  void describe(OptionList& list);
};

/// Removes the stripes that become rings, from each sinogram of (views, bins) or (views, rows, bins), in float32. After
/// Vo, Atwood and Drakopoulos (Opt. Express 26, 2018).
///
/// A column is dead if it changes from view to view five times less, or five times more, than most within 5 bins, and
/// also departs from its neighbours three times as far as they do. It is interpolated from the nearest live ones. Then
/// each column is sorted, each value takes the median over the radius at its rank, and goes back to its view. Borders
/// mirror. A real ring about the axis that is narrower than the radius is removed too.
StagePtr remove_stripes(StagePtr sinogram, const StripeOptions& options = {});
Image remove_stripes(const Image& sinogram, const StripeOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
