#include "voxelmill/align/pair/keypoint_matcher.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/match.hpp"
#include "voxelmill/features/sift.hpp"

namespace voxelmill {

KeypointMatcher::KeypointMatcher(Queue& queue, Pyramid& reference, int finest_level, double sigma)
    : finest_level_(finest_level), sigma_(sigma), reference_(features_of(queue, reference)) {}

KeypointMatcher::Features KeypointMatcher::features_of(Queue& queue, Pyramid& pyramid) const {
  Features features;
  features.level = std::min(std::max(pyramid.level_within(kLargestSiftSide), finest_level_), pyramid.last_level());
  const Array& pixels = pyramid.level(queue, features.level);
  const SiftOptions options{.upsample = pixels.count() < 300 * 300 && sigma_ < std::ldexp(1.2, features.level),
                            .max_keypoints = 2000,
                            .contrast = 0.02};
  features.keypoints = sift(queue, pixels, options);
  features.places.resize(features.keypoints.size());
  queue.copy(features.keypoints.records.slice(1, 0, 16),
             Array::borrow(reinterpret_cast<uint8_t*>(features.places.data()), {features.keypoints.size(), 16}));
  return features;
}

KeypointMatcher::Matches KeypointMatcher::match_with(Queue& queue, Pyramid& pyramid) const {
  const Features moving = features_of(queue, pyramid);
  const std::vector<int> indices =
      queue.download<int>(match(queue, reference_.keypoints, moving.keypoints, {.ratio = 0.8}));
  const Matrix from_level = Pyramid::to_frame(reference_.level), to_level = Pyramid::to_frame(moving.level);
  // A place counts once, however many directions it has or keypoints match it.
  std::set<std::pair<float, float>> used_from, used_to;
  std::vector<PointPair> pairs;
  for (size_t i = 0; i < indices.size(); i += 2) {
    const auto &from = reference_.places[indices[i]], &to = moving.places[indices[i + 1]];
    if (used_from.emplace(from[0], from[1]).second && used_to.emplace(to[0], to[1]).second) {
      pairs.push_back({from_level({from[0], from[1]}), to_level({to[0], to[1]}), 1 / (from[2] * to[2])});
    }
  }
  return {std::move(pairs), moving.level, std::min(reference_.keypoints.size(), moving.keypoints.size())};
}

}  // namespace voxelmill
