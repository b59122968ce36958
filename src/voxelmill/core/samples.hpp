#pragma once
// Moves between pixels whose 2 to 4 samples lie side by side, and a plane for each sample.

#include <cstddef>
#include <cstdint>

namespace voxelmill {

/// The layout of `count` pixels. An element has 1, 2 or 4 bytes.
struct SampleRun {
  int element_bytes;
  int samples;
  int64_t count;
  int64_t plane_bytes;  ///< From one plane to the next.
};

void split_samples(const void* pixels, void* planes, const SampleRun& run);
void join_samples(const void* planes, void* pixels, const SampleRun& run);

}  // namespace voxelmill
