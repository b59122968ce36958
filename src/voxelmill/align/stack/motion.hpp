#pragma once

#include "voxelmill/align/stack/bending.hpp"
#include "voxelmill/align/stack/volume_tracker.hpp"

namespace voxelmill {

/// All the motion of a stack that the options ask for: the tracker's matrices, and on top of them depth and fields.
class StackMotion {
 public:
  StackMotion(StagePtr input, const AlignOptions& options);

  Tracker& tracker() { return tracker_; }
  /// Whether the tracker's 3x3 matrices are all there is to find.
  bool is_planar() const { return outline_.planes == 0 && !bends_frames(); }
  /// Whether there are fields within the planes.
  bool bends_frames() const { return options_.registration.model == Model::kElastic && !options_.registration.volume; }
  /// An alignment with no frames, on the reference's canvas.
  const Alignment& outline() const { return outline_; }

  /// Frames [from, to). The first call settles the device and the reference, and may ask for no frames. After that,
  /// frames that are bent and not independent must be asked for all at once.
  std::vector<Registration> measure(int64_t from, int64_t to, const Execution& execution);
  /// Every frame, on the canvas that the options name.
  Alignment measure_all(const Execution& execution);

 private:
  StagePtr input_;
  AlignOptions options_;
  Tracker tracker_;
  Alignment outline_;
  std::optional<Bending> bending_;
  std::optional<VolumeTracker> volumes_;
};

}  // namespace voxelmill
