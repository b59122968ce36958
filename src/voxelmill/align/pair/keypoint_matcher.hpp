#pragma once

#include "voxelmill/align/pair/point_fit.hpp"
#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/features/keypoints.hpp"

namespace voxelmill {

/// The SIFT keypoints of a reference, to which those of other frames are matched. Safe from any thread.
class KeypointMatcher {
 public:
  /// Keypoints are sought no finer than `finest_level`. `sigma` is from best_smoothing.
  KeypointMatcher(Queue& queue, Pyramid& reference, int finest_level, double sigma);

  struct Matches {
    std::vector<PointPair> pairs;  ///< In the frames' own pixels.
    int level = 0;                 ///< Of the moving pyramid, on which they were found.
    int64_t possible = 0;          ///< The keypoints of the frame that has fewer.
  };
  Matches match_with(Queue& queue, Pyramid& moving) const;

 private:
  struct Features {
    Keypoints keypoints;
    std::vector<std::array<float, 4>> places;  ///< On the host: x, y, scale and angle in the level's pixels.
    int level = 0;
  };

  Features features_of(Queue& queue, Pyramid& pyramid) const;

  int finest_level_;
  double sigma_;
  Features reference_;
};

constexpr int64_t kLargestSiftSide = 1280;

}  // namespace voxelmill
