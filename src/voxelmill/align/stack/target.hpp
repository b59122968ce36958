#pragma once
// What the frames of a stack are registered to: one frame, or a mean of several.

#include "voxelmill/align/stack/frames.hpp"

namespace voxelmill {

/// Findings by the frame's index.
using Findings = std::map<int64_t, Finding>;

/// The finding of the frame whose coordinates the others take.
Finding reference_finding();
/// The frames that are ok.
std::vector<Placed> placed_frames(const Findings& findings);

struct Target {
  /// In the anchor's coordinates. Safe from any thread.
  Finding find(Queue& queue, const Array& frame, const std::optional<Matrix>& expected = {}) const;
  Finding from_anchor(Finding found) const;

  std::shared_ptr<const Reference> reference;
  RegisterOptions options;
  Expectations expectations;
  /// The frame whose coordinates the results have; -1 for an image that was given.
  int64_t anchor = -1;
  bool is_mean = false;
  /// From the anchor to the reference, and how uncertain that is.
  Matrix to_reference;
  double anchor_uncertainty_px = 0;
  /// The frames that have been registered so far.
  Findings sample;
};

/// Prepares frame `anchor`, or `image` if that is -1, and registers the frames of `sample` to it.
Target single_target(const Frames& frames, int64_t anchor, const Array& image, const std::vector<int64_t>& sample,
                     const RegisterOptions& options, const Expectations& expectations);

/// The mean of the frames of `sample`, aligned by turns, starting from what `start` knows of them.
///
/// A frame agrees with its own noise, so each is registered to a mean of the others. If the anchor itself does not
/// match, the first frame that does takes its place. None if too few frames agree.
std::optional<Target> mean_target(const Frames& frames, const Target& start, const std::vector<int64_t>& sample);

}  // namespace voxelmill
