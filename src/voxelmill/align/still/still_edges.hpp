#pragma once

#include "voxelmill/align/still/thumbnails.hpp"

namespace voxelmill {

/// Which parts of the frames stand still, and which change.
struct StillEdges {
  /// Leaves out the edges that stand still. None if they are too few to matter, or cover nearly everything.
  std::optional<Correction> mask;
  /// Of 8 by 8 parts of the frame, the share that holds still edges, and the share in which something changes.
  double still_cover = 0;
  double changing_cover = 0;
  /// How widely the changes lie scattered: 1 if all over the frame.
  double changing_spread = 0;
};

/// Finds the rims of stops, dust and labels: edges of the mean frame at which the frames vary far less than they would
/// if the edge moved as the rest does.
StillEdges find_still_edges(const Frames& frames, const Thumbnails& thumbnails);

}  // namespace voxelmill
