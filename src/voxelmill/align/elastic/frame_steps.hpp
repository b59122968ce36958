#pragma once
// Runs one source on every backend, for kernels in which a group of threads takes a frame. For source files only.
//
// As in device/pointwise.hpp, the .kernel file is included in a struct. On the CPU a group has one thread.

#include "voxelmill/align/elastic/nodes.hpp"
#include "voxelmill/device/pointwise.hpp"

#define VM_BOUNDS(threads)
#define VM_LOCAL
#define VM_SHARED
#define VM_NO_UNROLL

/// Launches kernel `name` of the struct `Steps`, with a group for each of so many frames of this NodeGrid.
#define FOR_EACH_FRAME(queue, Steps, name, ...) for_each_frame<Steps, &Steps::name>(queue, #name, __VA_ARGS__)

namespace voxelmill::elastic {

struct FrameSteps : Pointwise {
  /// The threads of a group, which is a macro in a kernel.
  static constexpr int THREADS = 1;  // NOLINT(readability-identifier-naming)

  int vm_group_x() const { return static_cast<int>(point_x); }
  static int vm_local_x() { return 0; }
  static void vm_barrier() {}
  static float vm_group_sum(float value, float*) { return value; }
  static float exp(float value) { return std::exp(value); }
};

template <class Steps, auto kKernel, class... Values>
void for_each_frame(Queue& queue, std::string_view name, int64_t frames, const NodeGrid& grid,
                    const Values&... values) {
  if (queue.on_cpu()) {
    return parallel_for(frames, 1, [&](int64_t frame, int64_t) {
      Steps steps;
      steps.point_x = frame;
      (steps.*kKernel)(grid, pointwise_detail::for_cpu(values)...);
    });
  }
  const int threads = queue.on_cuda() ? 1024 : queue.device().info().is_gpu ? 256 : 32;
  queue.launch(queue.kernel(Steps::kFile, name, {{"THREADS", threads}}), Grid::of_groups({frames}, {threads}),
               {Bytes(grid), pointwise_detail::for_gpu(values)...});
}

}  // namespace voxelmill::elastic
