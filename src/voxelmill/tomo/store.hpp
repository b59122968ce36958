#pragma once
// Working arrays that are larger than a device's memory, or than the host's.

#include <span>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// What one piece of work may take of a queue's device.
int64_t working_bytes(const Queue& queue, const Execution& execution);

/// Gives float32 arrays on the host, filled with zeros: in memory while `memory_bytes` last, and then in files that
/// have no name, in TMPDIR or else /var/tmp. Reach them only through copy_stored.
class Store {
 public:
  explicit Store(int64_t memory_bytes) : memory_bytes_(memory_bytes) {}
  /// With what the work on `queue` leaves of the host's memory.
  Store(const Queue& queue, const Execution& execution);

  Array zeros(const Shape& shape);

 private:
  int64_t memory_bytes_;
};

/// As Queue::copy. What it touches of a file leaves this process's memory again.
void copy_stored(Queue& queue, const Array& from, const Array& to);
/// A contiguous copy on the queue's device.
Array loaded(Queue& queue, const Array& stored);

/// Computes a float32 stage into an array of its shape, tile by tile. Frame i of the first
/// axis goes to places[i], if those are given.
void fill_stored(const StagePtr& stage, const Array& stored, const Execution& execution,
                 std::span<const int> places = {});

}  // namespace voxelmill::tomo
