#include "voxelmill/stream/tile_plan.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// How many times over chunks are decoded before it pays to keep them: in memory, and on a disk.
constexpr double kRepeatsWorthMemory = 1.25, kRepeatsWorthDisk = 2.5;
/// A larger tile leaves too few for reading, computing and writing to overlap.
constexpr int64_t kLargestModestTile = 256 << 20;

bool is_source(const Stage& stage) { return dynamic_cast<const Source*>(&stage) != nullptr; }

std::vector<const Stage*> chunked_stages(const Stage& last) {
  std::vector<const Stage*> found;
  std::set<const Stage*> seen;
  for (std::vector<const Stage*> waiting{&last}; !waiting.empty();) {
    const Stage* stage = waiting.back();
    waiting.pop_back();
    if (!seen.insert(stage).second) continue;
    if (!stage->chunk().empty() && stage->layout().ndim() > 0 && stage->layout().bytes() > 0) found.push_back(stage);
    for (const StagePtr& input : stage->inputs()) waiting.push_back(input.get());
  }
  return found;
}

int64_t working_bytes(const Execution& execution) {
  return execution.memory_bytes > 0 ? std::min(execution.memory_bytes, host_memory_bytes()) : host_memory_bytes() / 4;
}

int64_t kept_bytes(const Stage& last) {
  int64_t bytes = 0;
  for (const Stage* stage : chunked_stages(last)) {
    if (const auto kept = stage->kept()) bytes += kept->memory_bytes();
  }
  return bytes;
}

std::shared_ptr<KeptChunks> cells_for(const Stage& stage, int64_t memory_bytes) {
  // A step's cell is a few launches and a wait, and so must be larger than a source's.
  return std::make_shared<KeptChunks>(stage,
                                      std::min<int64_t>(memory_bytes / 256, is_source(stage) ? 1 << 18 : 1 << 24));
}

/// What a tiling asks of one chunked stage.
struct Demand {
  struct Cell {
    int reads = 0;
    int64_t first_tile = 0, last_tile = 0;
  };

  std::shared_ptr<KeptChunks> chunks;
  std::vector<Cell> cells;
  double decoded = 0, distinct = 0;  ///< Elements, if nothing is kept.

  double repeats() const { return decoded / std::max(distinct, 1.0); }

  /// Around the cells that several tiles read.
  Box shared_box() const {
    Box box = Box::whole(Shape(chunks->box_of(0).ndim(), 0));
    for (int64_t index = 0; index < std::ssize(cells); ++index) {
      if (cells[index].reads > 1) box = box.joined(chunks->box_of(index));
    }
    return box;
  }

  /// The most cells that are kept at one time.
  int64_t peak_cells(int lanes) const {
    std::map<int64_t, int64_t> changes;
    for (const Cell& cell : cells) {
      if (cell.reads > 1) ++changes[cell.first_tile], --changes[cell.last_tile + 2 * int64_t{lanes}];
    }
    int64_t now = 0, peak = 0;
    for (const auto& change : changes) peak = std::max(peak, now += change.second);
    return peak;
  }
};

using Demands = std::map<const Stage*, Demand>;

void add_demands(const Stage& stage, const Box& box, int64_t tile, Demands& demands) {
  if (box.count() == 0) return;
  const auto ask_inputs = [&](const Box& wanted) {
    for (const Need& need : stage.needs(wanted)) add_demands(*need.input, need.box, tile, demands);
  };
  const auto found = demands.find(&stage);
  if (found == demands.end()) return ask_inputs(box);
  Demand& demand = found->second;
  const Shape chunk = stage.chunk();
  double decoded = 1;
  for (int axis = 0; axis < box.ndim(); ++axis) {
    const int64_t end = std::min(round_up(box.end(axis), chunk[axis]), stage.layout().shape[axis]);
    const int64_t start = box.start[axis] / chunk[axis] * chunk[axis];
    decoded *= static_cast<double>(end - start);
  }
  demand.decoded += decoded;
  for (const int64_t index : demand.chunks->cells_in(box)) {
    Demand::Cell& cell = demand.cells[index];
    cell.last_tile = tile;
    if (cell.reads++ > 0) continue;
    cell.first_tile = tile;
    const Box whole = demand.chunks->box_of(index);
    demand.distinct += static_cast<double>(whole.count());
    ask_inputs(whole);
  }
}

void count_demands(const Stage& stage, const Tiling& tiling, Demands& demands) {
  for (auto& [chunked, demand] : demands)
    demand = {demand.chunks, std::vector<Demand::Cell>(demand.chunks->cell_count())};
  const TileGrid tiles(stage.layout().shape, tiling.tile);
  for (int64_t index = 0; index < tiles.count(); ++index) add_demands(stage, tiles[index], index, demands);
}

/// Nothing if the job does not fit what is left of the budget.
std::optional<Tiling> tiling_beside(int64_t taken_bytes, const Stage& stage, TilingRules rules) {
  rules.budget_bytes = std::max(rules.budget_bytes - taken_bytes, rules.budget_bytes / 4);
  try {
    return plan_tiling(stage, rules);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kMemory) throw;
    return std::nullopt;
  }
}

}  // namespace

TilePlan::TilePlan(const Stage& stage, Queue& queue, const TilingRules& rules, const Execution& execution) {
  const int64_t taken = kept_bytes(stage);
  std::optional<Tiling> tiling = taken > 0 ? tiling_beside(taken, stage, rules) : std::nullopt;
  if (taken > 0 && !tiling) {
    for (const Stage* chunked : chunked_stages(stage)) {
      if (const auto kept = chunked->kept()) kept->give_up_memory();
    }
  }
  tiling_ = tiling ? *tiling : plan_tiling(stage, rules);
  plan_with_kept_chunks(stage, queue, rules, working_bytes(execution));
}

void TilePlan::plan_with_kept_chunks(const Stage& stage, Queue& queue, TilingRules rules, int64_t memory_bytes) {
  Demands demands;
  for (const Stage* chunked : chunked_stages(stage)) {
    if (!chunked->kept()) demands[chunked].chunks = cells_for(*chunked, memory_bytes);
  }
  if (demands.empty()) return;
  count_demands(stage, tiling_, demands);
  double repeats = 0;
  for (const auto& entry : demands) repeats = std::max(repeats, entry.second.repeats());
  if (repeats < kRepeatsWorthMemory && tiling_.tile_bytes <= kLargestModestTile) return;

  // Costs now count each chunk once. Half of the memory is for chunks, if the tiles can do without it.
  for (const auto& [chunked, demand] : demands) chunked->keep_in(demand.chunks);
  const int64_t taken = kept_bytes(stage);
  int64_t room = std::max<int64_t>(memory_bytes / 2 - taken, 0);
  std::optional<Tiling> tiling = tiling_beside(taken + room, stage, rules);
  if (!tiling) room = 0, tiling = tiling_beside(taken, stage, rules);
  if (!tiling) return;
  count_demands(stage, *tiling, demands);
  std::erase_if(demands, [](const auto& entry) { return entry.second.repeats() < kRepeatsWorthMemory; });

  int64_t host_bytes = 0;
  std::set<const Stage*> on_device;
  for (const auto& [chunked, demand] : demands) {
    const Box shared = demand.shared_box();
    const int64_t all = shared.count() * size_of(chunked->layout().dtype);
    const int64_t device_room = std::min(rules.budget_bytes / 2, rules.budget_is_firm ? room - host_bytes : INT64_MAX);
    if (!queue.on_cpu() && !is_source(*chunked) && all <= device_room && demand.chunks->make_room_on(queue, shared)) {
      on_device.insert(chunked);
      if (rules.budget_is_firm) room -= all;
    } else {
      host_bytes += demand.peak_cells(tiling->lanes) * demand.chunks->cell_bytes();
    }
  }
  if (host_bytes > room && repeats < kRepeatsWorthDisk) return;

  tiling_ = *tiling;
  for (const auto& [chunked, demand] : demands) {
    KeptChunks& chunks = *kept_.emplace_back(demand.chunks);
    if (!on_device.contains(chunked)) {
      chunks.make_room(demand.peak_cells(tiling_.lanes), room);
      room -= chunks.memory_bytes();
    }
    for (int64_t index = 0; index < chunks.cell_count(); ++index) {
      const Demand::Cell& cell = demand.cells[index];
      chunks.expect_reads(index, cell.reads);
      if (cell.reads > 1 && !is_source(*chunked)) chores_.push_back({cell.first_tile, &chunks, index});
    }
  }
  std::ranges::stable_sort(chores_, {}, &Chore::tile);
}

void TilePlan::share_work_for(Queue& lane, int64_t tile) {
  for (size_t next = next_chore_; next < chores_.size() && chores_[next].tile <= tile; next = next_chore_) {
    if (!next_chore_.compare_exchange_strong(next, next + 1)) continue;
    try {
      chores_[next].chunks->fill(lane, chores_[next].cell);
    } catch (const Error& error) {
      // The tile computes what is missing, and can do so in parts.
      if (error.code() != ErrorCode::kMemory) throw;
    }
  }
}

KeptList keep_decoded(const Stage& stage, const Execution& execution,
                      const std::function<bool(const Stage&)>& is_worth_it) {
  KeptList all;
  const int64_t memory_bytes = working_bytes(execution);
  for (const Stage* source : chunked_stages(stage)) {
    if (!is_source(*source) || source->kept() || !is_worth_it(*source)) continue;
    KeptChunks& chunks = *all.emplace_back(cells_for(*source, memory_bytes));
    chunks.make_room(chunks.cell_count(), memory_bytes / 2 - kept_bytes(stage));
    for (int64_t cell = 0; cell < chunks.cell_count(); ++cell) chunks.expect_reads(cell, INT32_MAX);
    source->keep_in(all.back());
  }
  return all;
}

}  // namespace voxelmill
