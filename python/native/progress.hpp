#pragma once

#include <chrono>

#include "bindings.hpp"

namespace voxelmill::python {

/// Tells of a call's progress: to the caller's function, or in a notebook by a bar. It needs the GIL, but for `update`
/// without a function.
class ProgressRelay {
 public:
  /// `function` may be None.
  explicit ProgressRelay(nb::handle function) : function_(function) {}

  void update(int64_t done, int64_t total);
  /// Call it often. A long tile then still repeats the last figures now and then, so that the function can stop it.
  void tick();
  /// Takes the bar away.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  nb::handle function_;
  nb::object bar_;  // None outside a notebook, and null until the call has taken long.
  int64_t done_ = 0, total_ = 0;
  Clock::time_point started_ = Clock::now(), told_ = started_;
};

}  // namespace voxelmill::python
