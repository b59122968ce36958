#pragma once

#include <cstdint>
#include <functional>

namespace voxelmill {

/// The threads that the current job may use.
int thread_count();

/// Calls `body(from, to)` on the job's threads, for consecutive pieces of [0, count) of `grain` items (the last may be
/// shorter). The pieces do not depend on the number of threads, so sums formed piece by piece are repeatable.
/// A stop request is heard between pieces: aim for 20 microseconds to 20 milliseconds a piece.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t from, int64_t to)>& body);

/// Calls `body(lane, item)` for every item of [0, count), handed out in order to `lanes` threads of their own, which
/// may block. The calling thread calls `while_waiting` every few milliseconds. After a failure no further item is
/// started, `on_failure` is called so that blocked lanes can be woken, and the first exception is rethrown.
void run_lanes(int lanes, int64_t count, const std::function<void(int lane, int64_t item)>& body,
               const std::function<void()>& while_waiting = {}, const std::function<void()>& on_failure = {});

}  // namespace voxelmill
