#pragma once

#include "bindings.hpp"
#include "voxelmill/device/interop.hpp"

namespace voxelmill::python {

using Released = nb::call_guard<nb::gil_scoped_release>;

/// A queue as Python holds it: shared, leased or adopted.
struct QueueRef {
  std::shared_ptr<Queue> queue;

  Queue* operator->() const { return queue.get(); }
  Queue& operator*() const { return *queue; }
};

}  // namespace voxelmill::python
