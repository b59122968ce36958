#include "voxelmill/core/parallel.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <condition_variable>
#include <map>

#include "voxelmill/core/job.hpp"

namespace voxelmill {
namespace {

int core_count() {
  static const int cores = tbb::info::default_concurrency();
  return cores;
}

tbb::task_arena& arena_of(int threads) {
  static std::mutex mutex;
  static auto* const arenas = new std::map<int, tbb::task_arena>;
  const std::lock_guard lock(mutex);
  return arenas->try_emplace(threads, threads).first->second;
}

}  // namespace

int thread_count() {
  const Job* job = Job::current();
  const int asked = job == nullptr ? 0 : job->execution().threads;
  return asked > 0 ? std::min(asked, core_count()) : core_count();
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  grain = std::max<int64_t>(grain, 1);
  const int64_t pieces = ceil_div(count, grain);
  Job* job = Job::current();
  const auto run = [&](const tbb::blocked_range<int64_t>& range) {
    const Job::Member member(job);
    for (int64_t piece = range.begin(); piece < range.end(); ++piece) {
      check_cancelled();
      body(piece * grain, std::min(count, (piece + 1) * grain));
    }
  };
  if (pieces <= 0) return;
  const tbb::blocked_range<int64_t> all(0, pieces);
  const int threads = thread_count();
  if (pieces == 1 || threads == 1) return run(all);
  // Isolated, so that a thread waiting here takes on no outer piece, which might want a lock that it holds.
  const auto spread = [&] { tbb::this_task_arena::isolate([&] { tbb::parallel_for(all, run); }); };
  threads == core_count() ? spread() : arena_of(threads).execute(spread);
}

void run_lanes(int lanes, int64_t count, const std::function<void(int, int64_t)>& body,
               const std::function<void()>& while_waiting, const std::function<void()>& on_failure) {
  Job* job = Job::current();
  std::mutex mutex;
  std::condition_variable finished;
  std::exception_ptr failure;
  std::atomic<int64_t> next = 0;
  int ended = 0;
  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      next = count;
      {
        const std::lock_guard lock(mutex);
        if (!failure) failure = std::current_exception();
      }
      if (on_failure) on_failure();
    }
  };
  const auto lane_main = [&](int lane) {
    const Job::Member member(job);
    guarded([&] {
      for (int64_t item = next++; item < count; item = next++) {
        check_cancelled();
        body(lane, item);
      }
    });
    const std::lock_guard lock(mutex);
    ++ended;
    finished.notify_one();
  };

  std::vector<std::thread> threads;
  guarded([&] {
    for (int lane = 0; lane < std::min<int64_t>(lanes, count); ++lane) threads.emplace_back(lane_main, lane);
  });
  const auto all_ended = [&] {
    std::unique_lock lock(mutex);
    return finished.wait_for(lock, std::chrono::milliseconds(10), [&] { return ended == std::ssize(threads); });
  };
  while (!all_ended()) {
    guarded([&] {
      check_cancelled();
      if (while_waiting) while_waiting();
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace voxelmill
