#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "voxelmill/tomo/geometry/view_vectors.hpp"

namespace voxelmill::tomo {

/// From a lowest to a highest value. It starts empty.
struct Interval {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void include(double value) { low = std::min(low, value), high = std::max(high, value); }
};

/// The views of a cone or a vector beam on a grid: in pixels from its middle, with Y down the rows of a slice.
class ViewFrames {
 public:
  ViewFrames(const Geometry& geometry, double pixel_size);

  const ViewFrame& operator[](int64_t view) const { return frames_[view]; }
  bool are_upright() const { return are_upright_; }

  /// Of a box that reaches `half` from the middle.
  double least_depth(int view, Vector3 half) const;
  /// The rows on which a box falls in any of `views`, as far as they are the detector's. It reaches `half` from the
  /// middle along X and Y, and over `heights` along Z.
  Interval rows_under(Vector3 half, Interval heights, std::span<const int> views) const;
  /// The reverse: the heights at which the rays of some rows pass through the box.
  Interval heights_under(Vector3 half, Interval rows, std::span<const int> views) const;

  /// An UprightView or an ObliqueView for each of `views`; see views.kernel.
  std::vector<float> upright_table(std::span<const int> views) const;
  std::vector<float> oblique_table(std::span<const int> views) const;

 private:
  std::vector<ViewFrame> frames_;
  int rows_;
  bool are_upright_ = true;
};

}  // namespace voxelmill::tomo
