#pragma once

#include <functional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Computes a whole stage into memory: into `execution.out`, or else into a new array in the same place as the chain's
/// input. A result on a device may still be in its queue on return; one on the host is complete.
Image evaluate(const StagePtr& stage, const Execution& execution = {});

/// With a scan's flats and darks computed, so that it depends on no file.
Metadata held_in_memory(Metadata metadata);

/// Computes a whole stage into a sink, and commits it. Several tiles are in flight, so that reading, transfers,
/// computing and writing overlap, within `execution.memory_bytes`.
void pump(const StagePtr& stage, Sink& sink, const Execution& execution = {});

struct PumpPlan {
  std::string device;
  Shape tile;
  int64_t memory_bytes = 0;  ///< Of all tiles in flight.
};

/// What pump would do, without doing it. `sink` may be null.
PumpPlan plan_pump(const Stage& stage, const Sink* sink, const Execution& execution);

/// Calls `visit` for tiles that together cover the stage, in any order and from several threads at once: for sums and
/// first passes. `visit` fetches the box itself. Tiles start at multiples of `granule`, if it is not empty.
void for_each_tile(const StagePtr& stage, const Shape& granule, const Execution& execution,
                   const std::function<void(Queue& queue, const Box& box)>& visit);

struct Placement {
  Queue& queue;
  std::string reason;
};

/// The queue that `execution` selects for a stage, and why.
Placement place(const Stage& stage, const Execution& execution);
/// As place, and prepares the stage, so that regions can be fetched on that queue. Make a Job first.
Queue& prepared_queue(Stage& stage, const Execution& execution);
/// `execution` for a pass that belongs to a larger call: on the queue's device, with no output and no progress.
Execution nested(const Execution& execution, const Queue& queue);

}  // namespace voxelmill
