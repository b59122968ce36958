#pragma once
// A helix's views, rebinned to fans that are parallel as seen along the axis.

#include "voxelmill/tomo/analytic/ramp_filter.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"

namespace voxelmill::tomo {

/// A row of a rebinned view holds rays of one slope, so its sources lie at different heights. Views come in even steps,
/// a whole number of them to each half turn.
struct Helix {
  /// Throws unless the views turn one way, and the detector reaches about as far on both sides of the axis.
  Helix(const Orbit& orbit, const Geometry& level);

  /// From the level views.
  StagePtr rebinned(const StagePtr& views) const;
  void rebin_transposed(Queue& queue, const Array& of_rebinned, const Array& of_views) const;

  Geometry fans;      ///< The level views' circle.
  Geometry parallel;  ///< The rebinned views', with the same rows and center_row.
  int per_half_turn = 0;
  /// For each step of the source, the level view that it is, as a fraction, and its height. They begin `lead` steps
  /// before the first rebinned view, and end as many after the last.
  std::vector<float> places, heights;
  int lead = 0;
};

}  // namespace voxelmill::tomo
