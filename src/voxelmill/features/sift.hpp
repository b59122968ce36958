#pragma once

#include <optional>
#include <vector>

#include "voxelmill/core/execution.hpp"
#include "voxelmill/core/image.hpp"
#include "voxelmill/features/keypoints.hpp"

namespace voxelmill {

class OptionList;
class Queue;

struct SiftOptions {
  std::optional<bool> upsample;
  std::optional<int> max_keypoints;
  int scales = 3;
  double sigma = 1.6;
  double contrast = 0.04;
  double edge_ratio = 10;
  std::vector<double> value_range;
  Image mask;

  void describe(OptionList& list);
};

/// Scale-invariant keypoints of one frame (Lowe 2004), strongest first; colour is turned to gray. The result lies in
/// the same place as the image. The same input, options and device give the same bytes.
///
/// Values are put on a scale of 0 to 1 by `value_range`. By default that is 0 to 255 for uint8, and otherwise about the
/// 0.05th to 99.95th percentile, so that a few hot pixels do not hide everything else. Keypoints near NaN or infinity
/// are left out. Gradients come from a fixed grid of linear samples around each keypoint, 20x20 for the descriptor.
Keypoints sift(const LazyImage& image, const SiftOptions& options = {}, const Execution& execution = {});

/// The same for a contiguous frame of a native type on the queue's device. Waits for the queue.
Keypoints sift(Queue& queue, const Array& frame, const SiftOptions& options);

}  // namespace voxelmill
