#include "voxelmill/stream/tiling.hpp"

#include <algorithm>
#include <optional>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

/// How much extra work overlapping the stages is worth.
constexpr double kOverlapAllowance = 1.2;

struct Candidate {
  Shape tile;
  int64_t count = 1;
  int64_t bytes = 0;        ///< Of the most demanding tile.
  double core_seconds = 0;  ///< Of all tiles.
};

/// Judges a tile size by full tiles at the start, the middle and the end of the image.
Candidate assess(const Stage& stage, Shape tile) {
  const Shape& shape = stage.layout().shape;
  Candidate candidate{std::move(tile)};
  candidate.count = TileGrid(shape, candidate.tile).count();
  const double tiles = static_cast<double>(element_count(shape)) / static_cast<double>(element_count(candidate.tile));
  const int probes = candidate.count == 1 ? 1 : 3;
  for (int probe = 0; probe < probes; ++probe) {
    Box box = Box::whole(candidate.tile);
    for (int axis = 0; axis < box.ndim(); ++axis) {
      const int64_t length = box.size[axis];
      box.start[axis] = (shape[axis] - length) * probe / 2 / length * length;
    }
    const Cost cost = stage.cost(box);
    candidate.bytes = std::max(candidate.bytes, cost.bytes);
    candidate.core_seconds += cost.core_seconds * tiles / probes;
  }
  return candidate;
}

std::optional<Candidate> shrink(const Stage& stage, const TilingRules& rules, const Candidate& current, int divisor) {
  std::optional<Candidate> best;
  double best_score = 0;
  for (size_t axis = 0; axis < current.tile.size(); ++axis) {
    const int64_t granule = rules.granule.empty() ? 1 : std::max<int64_t>(rules.granule[axis], 1);
    Shape tile = current.tile;
    tile[axis] = round_up(ceil_div(tile[axis], divisor), granule);
    if (tile[axis] < current.tile[axis]) {
      Candidate next = assess(stage, std::move(tile));
      // Work times size; a later axis must be clearly better, since long runs are quicker to move.
      const double score = (next.core_seconds + 1e-9) * static_cast<double>(next.bytes);
      const bool helps = next.bytes < current.bytes || (rules.ordered && next.bytes == current.bytes);
      if (helps && (!best || score < 0.85 * best_score)) {
        best = std::move(next);
        best_score = score;
      }
    }
    if (rules.ordered && current.tile[axis] > 1) break;
  }
  return best;
}

}  // namespace

Tiling plan_tiling(const Stage& stage, const TilingRules& rules) {
  Candidate chosen = assess(stage, stage.layout().shape);
  const auto shrink_until = [&](int64_t bytes, double most_seconds) {
    while (chosen.bytes > bytes) {
      std::optional<Candidate> next = shrink(stage, rules, chosen, 2);
      // A half may need scratch memory that the whole does not.
      if (!next && chosen.bytes > rules.budget_bytes) next = shrink(stage, rules, chosen, 16);
      if (!next || next->core_seconds > most_seconds) return;
      chosen = std::move(*next);
    }
  };
  const double whole_seconds = chosen.core_seconds;
  // Past a thousandfold, tiles are nearly all overhead and the job would never end.
  shrink_until(rules.budget_bytes, (rules.budget_is_firm ? 1000 : 10) * whole_seconds + 10);
  if (chosen.bytes > rules.host_bytes) {
    fail(ErrorCode::kMemory,
         "out of memory: the smallest useful piece of this job ({}) needs {}, but the host allows {}; work on less",
         to_text(chosen.tile), bytes_text(chosen.bytes), bytes_text(rules.host_bytes));
  }
  if (chosen.bytes > rules.budget_bytes && rules.budget_is_firm) {
    fail(ErrorCode::kMemory, "memory is {}, but the smallest useful piece of this job ({}) needs {}; allow that much",
         bytes_text(rules.budget_bytes), to_text(chosen.tile), bytes_text(chosen.bytes + chosen.bytes / 100));
  }
  shrink_until(std::min(rules.preferred_bytes, rules.budget_bytes / rules.most_lanes),
               kOverlapAllowance * chosen.core_seconds);
  const int64_t fitting = rules.budget_bytes / std::max<int64_t>(chosen.bytes, 1);
  return {chosen.tile, static_cast<int>(std::clamp<int64_t>(std::min(fitting, chosen.count), 1, rules.most_lanes)),
          chosen.bytes};
}

}  // namespace voxelmill
