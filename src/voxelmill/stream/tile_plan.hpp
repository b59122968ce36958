#pragma once
// Where a stage's chunks lie across the tiles, each is decoded or computed once, and kept until its last tile.

#include "voxelmill/stream/kept_chunks.hpp"
#include "voxelmill/stream/tiling.hpp"

namespace voxelmill {

using KeptList = std::vector<std::shared_ptr<KeptChunks>>;

/// Tiles for a stage, and the chunks that are kept for them while this lives.
class TilePlan {
 public:
  TilePlan(const Stage& stage, Queue& queue, const TilingRules& rules, const Execution& execution);

  const Tiling& tiling() const { return tiling_; }
  /// Whether a step's chunks are kept, which only its own device can compute.
  bool keeps_steps() const { return !chores_.empty(); }
  /// Call it before a tile, on its lane. Lanes then compute different chunks, where they would all wait for the same.
  void share_work_for(Queue& lane, int64_t tile);

 private:
  struct Chore {
    int64_t tile;  ///< The first that needs it.
    KeptChunks* chunks;
    int64_t cell;
  };

  void plan_with_kept_chunks(const Stage& stage, Queue& queue, TilingRules rules, int64_t memory_bytes);

  Tiling tiling_;
  KeptList kept_;
  std::vector<Chore> chores_;
  std::atomic<size_t> next_chore_ = 0;
};

/// For a job of several passes: keeps each chunk of the stage's sources, once decoded, for as long as the result lives.
/// `is_worth_it` chooses among those sources.
KeptList keep_decoded(const Stage& stage, const Execution& execution,
                      const std::function<bool(const Stage& source)>& is_worth_it);

}  // namespace voxelmill
