#pragma once

#include "voxelmill/align/stack/target.hpp"

namespace voxelmill {

/// A stack's frames, and how a sample of them registers.
struct Trial {
  Frames frames;
  Target target;
};

/// Makes the target of these frames, compared under at least this blur.
using RegisterSample = std::function<Target(const Frames&, double least_sigma)>;

struct StillThings {
  /// What was left out or divided out, in words.
  std::vector<std::string> left_out;
  /// If two motions compete: which was followed, and how to choose the other.
  std::string doubt;
  /// Whether the choice between them is so open that no frame can be called ok.
  bool is_undecided = false;
  /// The share of each frame's motion by which a pattern that was divided out leaves it uncertain.
  double scale_doubt = 0;
};

/// Looks for what is fixed to the detector and would pin the frames: first edges, which are masked, and then a pattern,
/// which is divided out. `trial` is replaced only if the frames are then found to move otherwise than they seemed to.
///
/// Nothing is sought if the motion that was found accounts for all that varies.
/// `pattern` is the user's choice: true follows what moves, wherever a still layer can be told from it.
StillThings leave_out_still_things(Trial& trial, const std::vector<int64_t>& sample, std::optional<bool> pattern,
                                   const RegisterSample& register_sample);

}  // namespace voxelmill
