#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

struct TilingRules {
  int64_t budget_bytes = 0;        ///< For all lanes together.
  bool budget_is_firm = false;     ///< Whether to refuse a job that cannot be made to fit, or to try it anyway.
  int64_t host_bytes = INT64_MAX;  ///< If tiles lie on the host, its memory. A tile beyond it is always refused.
  int64_t preferred_bytes = 0;     ///< Tiles shrink to this, so that stages overlap, as long as that adds little work.
  int most_lanes = 1;
  bool ordered = false;  ///< As in Sink.
  Shape granule;         ///< As in Sink.
};

struct Tiling {
  Shape tile;
  int lanes = 1;           ///< Tiles in flight.
  int64_t tile_bytes = 0;  ///< The working memory of each.
};

/// Halves the tile until it fits, each time along the axis that adds the least work by the stage's own account. So
/// halos, whole frames and long strides all count, with no rule for any one operation.
Tiling plan_tiling(const Stage& stage, const TilingRules& rules);

}  // namespace voxelmill
