#pragma once

#include <map>

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/directions.hpp"

namespace voxelmill::tomo {

using Projection = std::vector<float>;

/// Reads each view of a prepared sinogram once, as the sums of some bands of rows, with lone columns taken out by a
/// median. Of a cone it reads the rows near the middle plane.
class Bands {
 public:
  using Span = std::pair<int64_t, int64_t>;  ///< The first bin and the last.

  Bands(Queue& queue, const Stage& sinogram, const Geometry& geometry);

  const std::vector<Projection>& of(int view);
  /// The same bands without the sharp steps that stay in one column through the scan, if there are any, and a sample
  /// besides. They are the edges of a defect, or of a sample that is round about the axis.
  std::optional<Bands> without_fixed_steps(const Geometry& geometry);
  /// Whether a place lies among the steps that are taken out.
  bool is_bridged(double bin) const;
  /// The geometry's directions, without any views at the ends of an open arc that do not follow on from the others.
  Directions steady_directions(const Geometry& geometry);
  /// For each band, the parallel projection in one direction. A fan is resorted, and its tilt undone, about the
  /// geometry's own centre.
  std::vector<Projection> projections_at(double direction, const Directions& scan, const Geometry& geometry);

 private:
  Queue& queue_;
  const Stage& sinogram_;
  int64_t first_row_ = 0, rows_, count_ = 0;
  std::map<int, std::vector<Projection>> read_;
  std::vector<std::vector<Span>> fixed_steps_;  ///< For each band, what is bridged.
};

/// Parallel projections half a turn apart, which are mirror images about the axis.
struct OppositeViews {
  std::vector<std::pair<Projection, Projection>> pairs;
  /// Whether there are enough of them to find an axis near the detector's edge.
  bool full_turn = false;
};

/// Where only the ends of an open arc meet, each side is the line through as many views as a blur of `sigma` bins makes
/// alike.
OppositeViews opposite_views(Bands& bands, const Directions& scan, const Geometry& geometry, double sigma);

}  // namespace voxelmill::tomo
