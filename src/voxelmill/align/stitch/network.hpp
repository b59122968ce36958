#pragma once
// One solution for all tiles, from their links and from the stage.

#include "voxelmill/align/stitch/links.hpp"

namespace voxelmill::mosaic {

struct Solution {
  Places places;
  /// The root mean square error of each place, against the mean of the largest group.
  std::vector<double> uncertainty_px;
  /// Tiles that links join have the same number. The largest group is 0.
  std::vector<int64_t> groups;
  /// The typical difference along each axis between a link and what the stage says, apart from its scale and turn.
  Vector stage_error_px = Vector::Zero();
};

/// Weighted least squares. Links that loops contradict, and weak ones that are far from what the stage says, are marked
/// and left out. Where links say nothing, the stage places a tile against its neighbours, with the scale and turn that
/// the other links show.
Solution solve_network(const Places& stage, std::vector<Link>& links);

}  // namespace voxelmill::mosaic
