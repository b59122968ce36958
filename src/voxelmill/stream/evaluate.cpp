#include "voxelmill/stream/evaluate.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <shared_mutex>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/region.hpp"
#include "voxelmill/stream/spread.hpp"
#include "voxelmill/stream/tile_plan.hpp"

namespace voxelmill {
namespace {

/// A prepared stage, and the queue of its device.
struct Worker {
  const Stage& stage;
  Queue& queue;
};

using Visit = std::function<void(size_t worker, Queue& lane, const Box& box, int64_t index)>;

/// `streams` says whether tiles are moved as well as computed, so that having several in flight pays.
TilingRules rules_for(const Queue& queue, const Execution& execution, bool streams) {
  const DeviceInfo& info = queue.device().info();
  TilingRules rules;
  rules.budget_is_firm = execution.memory_bytes > 0;
  rules.budget_bytes = rules.budget_is_firm        ? execution.memory_bytes
                       : streams || queue.on_cpu() ? host_memory_bytes() / 4
                                                   : INT64_MAX;
  if (queue.on_cpu()) rules.host_bytes = host_memory_bytes();
  if (queue.on_cpu() || streams) rules.budget_bytes = std::min(rules.budget_bytes, host_memory_bytes());
  if (!queue.on_cpu()) {
    // Asking the driver takes as long as a small call on data that is there already, so that relies on TileRetries.
    const int64_t unused = streams ? queue.device().free_bytes() / 4 * 3 : INT64_MAX;
    const int64_t room = std::min({info.memory_bytes / 2, info.largest_array_bytes});
    rules.budget_is_firm = rules.budget_is_firm && unused >= std::min(rules.budget_bytes, room);
    rules.budget_bytes = std::min({rules.budget_bytes, room, unused});
  }
  rules.preferred_bytes = streams ? 24 << 20 : INT64_MAX;
  if (streams && current_profile() == nullptr) {
    const int threads = thread_count();
    rules.most_lanes = queue.on_cpu() ? std::min(threads + 1, 3 + threads / 4) : std::clamp(threads / 2, 3, 8);
  }
  return rules;
}

TilingRules pump_rules(const Queue& queue, const Sink* sink, const Execution& execution) {
  TilingRules rules = rules_for(queue, execution, true);
  rules.ordered = sink != nullptr && sink->ordered();
  if (sink != nullptr) rules.granule = sink->granule();
  // The tile's copy on the host comes on top of the stage's own cost.
  if (!queue.on_cpu()) rules.budget_bytes -= rules.budget_bytes / 4;
  return rules;
}

/// Gives how many of the workers took part.
size_t visit_tiles(const std::vector<Worker>& workers, const TilingRules& rules, const Execution& execution,
                   const Visit& visit, const std::function<void()>& on_failure = {}) {
  const Stage& stage = workers[0].stage;
  Queue& queue = workers[0].queue;
  const Layout& layout = stage.layout();
  if (layout.bytes() == 0) return 1;
  TilePlan plan(stage, queue, rules, execution);
  const Tiling& tiling = plan.tiling();
  const TileGrid tiles(layout.shape, tiling.tile);
  std::atomic<int64_t> done = 0;
  const auto report = [&] {
    if (execution.on_progress) execution.on_progress(done * size_of(layout.dtype), layout.bytes());
  };
  if (tiling.lanes == 1) {
    for (int64_t index = 0; index < tiles.count(); ++index) {
      check_cancelled();
      report();
      visit(0, queue, tiles[index], index);
      done += tiles[index].count();
    }
    report();
    return 1;
  }

  const size_t used = plan.keeps_steps() ? 1 : std::min<size_t>(workers.size(), tiling.lanes);
  for (const Worker& worker : workers) worker.queue.synchronize();
  std::vector<std::shared_ptr<Queue>> lanes(tiling.lanes);
  for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] = workers[lane % used].queue.device().lease_queue();
  // Leases come back in reverse, so that the same lane meets the same pooled memory in the next call.
  const std::shared_ptr<void> drain(nullptr, [&](void*) {
    for (; !lanes.empty(); lanes.pop_back()) {
      try {
        lanes.back()->synchronize();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lane has reported this already
      }
    }
  });
  const auto work = [&](int lane, int64_t index) {
    plan.share_work_for(*lanes[lane], index);
    visit(lane % used, *lanes[lane], tiles[index], index);
    lanes[lane]->synchronize();
    done += tiles[index].count();
  };
  run_lanes(tiling.lanes, tiles.count(), work, report, on_failure);
  report();
  return used;
}

/// Another program may take a GPU's memory at any time. A tile that then fails is done again alone, and in parts.
class TileRetries {
 public:
  using Work = std::function<void(const Box& part)>;

  explicit TileRetries(StagePtr stage) : stage_(std::move(stage)) {}

  void run(Queue& queue, const Box& box, const Work& work) {
    if (queue.on_cpu()) return work(box);
    try {
      const std::shared_lock together(mutex_);
      return work(box);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kMemory) throw;
    }
    const std::unique_lock alone(mutex_);
    run_in_parts(box, work);
  }

 private:
  void run_in_parts(const Box& box, const Work& work) const {
    try {
      work(box);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kMemory) throw;
      const int64_t half = stage_->cost(box).bytes / 2;
      const TileGrid parts(box.size,
                           plan_tiling(*region(stage_, box), {.budget_bytes = half, .preferred_bytes = half}).tile);
      if (parts.count() == 1) throw;
      for (int64_t index = 0; index < parts.count(); ++index) {
        check_cancelled();
        Box part = parts[index];
        for (int axis = 0; axis < box.ndim(); ++axis) part.start[axis] += box.start[axis];
        run_in_parts(part, work);
      }
    }
  }

  StagePtr stage_;
  std::shared_mutex mutex_;
};

void compute_into(const Stage& stage, Queue& lane, const Box& box, const Array& target) {
  if (lane.holds(target) && target.contiguous()) return stage.compute(lane, box, target);
  const Array tile = stage.fetch(lane, box);
  const TimedStage timed(lane, lane.holds(target) ? "copy" : "download");
  lane.copy(tile, target);
}

/// Lets lanes through one at a time, in the order of their tiles.
class Turnstile {
 public:
  void pass(int64_t index, const std::function<void()>& body) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == index || broken_; });
    if (broken_) fail(ErrorCode::kCancelled, "an earlier tile failed");
    body();
    ++next_;
    changed_.notify_all();
  }

  void break_open() {
    const std::lock_guard lock(mutex_);
    broken_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t next_ = 0;
  bool broken_ = false;
};

void check_out(const Array& out, const Layout& layout) {
  if (out.shape() != layout.shape || out.dtype() != layout.dtype) {
    fail(ErrorCode::kArgument, "out is {} {}; it must be {} {}", to_text(out.shape()), name_of(out.dtype()),
         to_text(layout.shape), name_of(layout.dtype));
  }
  for (int axis = 0; axis < out.ndim(); ++axis) {
    require(out.count() == 0 || out.shape(axis) == 1 || out.strides()[axis] != 0,
            "out repeats its elements along axis {}; it must be an array of its own, not a broadcast one", axis);
  }
}

bool on_another_device(const Queue& queue, const Device* holder) {
  return holder != nullptr && holder != &queue.device();
}

}  // namespace

Placement place(const Stage& stage, const Execution& execution) {
  require(execution.threads >= 0, "threads is {}; it must be at least 1, or 0 for all", execution.threads);
  require(execution.memory_bytes >= 0, "memory is {}; it must be above 0", execution.memory_bytes);
  JobSize size{.holder = stage.origin().holder()};
  if (size.holder == nullptr && execution.device == "auto") {
    size.core_seconds = stage.layout().bytes() > 0 ? stage.cost(Box::whole(stage.layout().shape)).core_seconds : 0;
    size.moved_bytes = stage.layout().bytes() + stage.origin().layout().bytes();
  }
  DeviceChoice choice = choose_device(execution.device, size);
  const bool callers = size.holder == &choice.device || execution.out.device() == &choice.device;
  Queue& queue = choice.device.queue(callers ? execution.stream : nullptr);
  // Another device is reached through its shared queue, which knows nothing of the caller's stream.
  for (Device* holder : {size.holder, execution.out.device()}) {
    if (on_another_device(queue, holder)) holder->queue(execution.stream).synchronize();
  }
  return {queue, std::move(choice.reason)};
}

Execution nested(const Execution& execution, const Queue& queue) {
  Execution inner = execution;
  inner.device = queue.device().info().id;
  inner.out = {};
  inner.on_progress = nullptr;
  return inner;
}

Queue& prepared_queue(Stage& stage, const Execution& execution) {
  Queue& queue = place(stage, execution).queue;
  if (stage.layout().bytes() > 0) stage.prepare(queue, nested(execution, queue));
  return queue;
}

Metadata held_in_memory(Metadata metadata) {
  if (!metadata.scan) return metadata;
  for (StagePtr* frames : {&metadata.scan->flats, &metadata.scan->darks}) {
    if (!*frames || ((*frames)->inputs().empty() && !(*frames)->reads_storage())) continue;
    *frames = stage_of(evaluate(*frames, {.device = "cpu"}));
  }
  return metadata;
}

Image evaluate(const StagePtr& stage, const Execution& execution) {
  const Job job(execution);
  const Layout& layout = stage->layout();
  if (execution.out) check_out(execution.out, layout);
  Queue& queue = prepared_queue(*stage, execution);
  Device* home = stage->origin().holder();
  const auto allocate = [&](Device* device) {
    return device == nullptr ? Array::empty(layout.dtype, layout.shape)
                             : device->queue(execution.stream).empty(layout.dtype, layout.shape);
  };
  const bool in_place = execution.out && stage->reads(execution.out);
  const Array result = execution.out && !in_place ? execution.out : allocate(in_place ? execution.out.device() : home);

  const bool streams = stage->reads_storage() || !queue.holds(result) || (!queue.on_cpu() && home != &queue.device());
  TileRetries retries(stage);
  visit_tiles({{*stage, queue}}, rules_for(queue, execution, streams), execution,
              [&](size_t, Queue& lane, const Box& box, int64_t) {
                retries.run(lane, box, [&](const Box& part) { compute_into(*stage, lane, part, result.view(part)); });
              });
  if (in_place) queue.copy(result, execution.out);
  // A caller who mixes places has no one stream to wait on.
  if (streams && !queue.on_cpu()) queue.synchronize();
  return {in_place ? execution.out : result, held_in_memory(layout)};
}

std::vector<std::string> pump_spread(const StagePtr& stage, const std::vector<Replica>& replicas, Sink& sink,
                                     const Execution& execution) {
  const Job job(execution);
  std::vector<Worker> workers{{*stage, prepared_queue(*stage, execution)}};
  std::deque<TileRetries> retries;
  retries.emplace_back(stage);
  for (const Replica& replica : replicas) {
    Execution own = execution;
    own.device = replica.device;
    workers.push_back({*replica.stage, prepared_queue(*replica.stage, own)});
    retries.emplace_back(replica.stage);
  }
  TilingRules rules = pump_rules(workers[0].queue, &sink, execution);
  if (rules.most_lanes > 1) rules.most_lanes = std::max(rules.most_lanes, 3 * static_cast<int>(workers.size()));
  Turnstile turnstile;
  const auto write_tile = [&](size_t worker, Queue& lane, const Box& box, int64_t index) {
    const Stage& own = workers[worker].stage;
    const Array tile = lane.on_cpu() ? own.fetch(lane, box) : lane.staging(own.layout().dtype, box.size);
    if (!lane.on_cpu())
      retries[worker].run(lane, box,
                          [&](const Box& part) { compute_into(own, lane, part, tile.view(part.within(box))); });
    const TimedStage timed(lane, "write");
    sink.write_in_turn(box, tile, [&](const std::function<void()>& body) { turnstile.pass(index, body); });
  };
  std::vector<std::string> used(visit_tiles(workers, rules, execution, write_tile, [&] { turnstile.break_open(); }));
  check_cancelled();
  sink.commit();
  for (size_t worker = 0; worker < used.size(); ++worker) used[worker] = workers[worker].queue.device().info().id;
  return used;
}

void pump(const StagePtr& stage, Sink& sink, const Execution& execution) { pump_spread(stage, {}, sink, execution); }

PumpPlan plan_pump(const Stage& stage, const Sink* sink, const Execution& execution) {
  const Job job(execution);
  const Queue& queue = place(stage, execution).queue;
  if (stage.layout().bytes() == 0) return {queue.device().info().id, stage.layout().shape};
  const Tiling tiling = plan_tiling(stage, pump_rules(queue, sink, execution));
  return {queue.device().info().id, tiling.tile, tiling.lanes * tiling.tile_bytes};
}

void for_each_tile(const StagePtr& stage, const Shape& granule, const Execution& execution,
                   const std::function<void(Queue&, const Box&)>& visit) {
  const Job job(execution);
  Queue& queue = prepared_queue(*stage, execution);
  TilingRules rules = rules_for(queue, execution, stage->origin().holder() != &queue.device());
  // There is no result to make room for, so a nearly full device must do.
  rules.preferred_bytes = std::min<int64_t>(rules.preferred_bytes, 256 << 20);
  rules.granule = granule;
  visit_tiles({{*stage, queue}}, rules, execution,
              [&](size_t, Queue& lane, const Box& box, int64_t) { visit(lane, box); });
}

}  // namespace voxelmill
