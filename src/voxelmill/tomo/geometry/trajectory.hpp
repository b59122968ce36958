#pragma once

#include <optional>
#include <vector>

#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill::tomo {

/// What a scan has beyond a circle with a square, upright detector. All turns of the detector are about the cell on
/// which the grid's middle falls: first the lean, then the tilt, then the slant.
struct Trajectory {
  /// How far source and detector move towards later slices in each turn, in the order of the views.
  double pitch = 0;
  std::vector<double> heights;  ///< The same for each view, on top of that. It may be empty.
  double laminography_deg = 0;  ///< By which the middle ray climbs towards later slices. The detector goes with it.
  double lean_deg = 0;          ///< As in Misplacement.
  double tilt_deg = 0;          ///< Later bins move away from the source.
  double slant_deg = 0;         ///< Later rows move away from the source.
  double row_aspect = 1;        ///< The distance between rows, over that between bins.
  /// A vector beam, which then says everything.
  std::optional<Geometry> vectors;

  bool is_circle() const;
  bool rises() const { return pitch != 0 || !heights.empty(); }
  /// Whether views half a turn apart show the same lines, near enough to find the axis from.
  bool has_opposite_rays() const;
  /// `circle` itself, or else a vector beam with so many rows.
  Geometry applied_to(const Geometry& circle, int rows) const;
};

/// The circle that is nearest to a vector beam, with its detector. It serves the steps that need only a rough geometry.
Geometry circle_near(const Geometry& vector_beam);

/// Of any beam: only some views, or a detector whose bins, and whose rows if rays cross slices, are merged.
Geometry with_views(Geometry geometry, const Shape& kept);
Geometry binned(Geometry geometry, int factor);
/// Between the places of a binned detector and those of the detector itself.
inline double binned_place(double place, int factor) { return (place + 0.5) / factor - 0.5; }
inline double unbinned_place(double place, int factor) { return (place + 0.5) * factor - 0.5; }

/// The angles without jumps of a turn.
std::vector<double> unwrapped(std::vector<double> angles_deg);

}  // namespace voxelmill::tomo
