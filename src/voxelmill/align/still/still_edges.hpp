#pragma once

#include "voxelmill/align/still/thumbnails.hpp"

namespace voxelmill {

/// Which parts of the frames stand still, and which change.
struct StillEdges {
  /// One leaves out all edges that stand still, and the next only the strongest, which spares more of a faint scene.
  /// One that would leave out nothing, or nearly everything, is absent.
  std::vector<Correction> masks;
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
