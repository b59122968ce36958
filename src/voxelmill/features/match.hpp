#pragma once

#include "voxelmill/core/execution.hpp"
#include "voxelmill/features/keypoints.hpp"

namespace voxelmill {

class OptionList;
class Queue;

enum class Metric { kL2, kL1 };

struct MatchOptions {
  double ratio = 0.75;
  bool cross_check = false;
  Metric metric = Metric::kL2;

  void describe(OptionList& list);
};

/// For each keypoint of `first`, its nearest descriptor in `second`, kept if that is nearer than `ratio` times the next
/// nearest. So nothing matches a lone keypoint. The search is exhaustive and exact, and the same on every device.
/// The result is int32 of shape (n, 2), indices into `first` and `second` in the order of the first, where `first` is.
Array match(const Keypoints& first, const Keypoints& second, const MatchOptions& options = {},
            const Execution& execution = {});

/// The same for keypoints on the queue's device. Waits for the queue.
Array match(Queue& queue, const Keypoints& first, const Keypoints& second, const MatchOptions& options);

}  // namespace voxelmill
