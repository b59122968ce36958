#pragma once

#include <set>

#include "voxelmill/align/stack/tracker.hpp"
#include "voxelmill/align/volume/volume_reference.hpp"
#include "voxelmill/align/volume/volumes.hpp"

namespace voxelmill {

/// The motion in 3D of a series of volumes, each measured once, when it is first needed. One thread at a time.
///
/// The tracker of their projections says what stands still and whether the scene changes. Unless `volume` is set it
/// also gives the motion within the planes, and only a shift is sought on top of that.
class VolumeTracker {
 public:
  /// The tracker must be prepared, and outlive this.
  VolumeTracker(StagePtr input, Tracker& tracker, const AlignOptions& options, const Execution& execution);

  /// Mended from its neighbours if nothing was found.
  Registration result(int64_t index, const Execution& execution);
  /// The widest that was fitted.
  Model model() const { return model_; }
  /// Whether the detail of some volume has shown its depth.
  bool tells_depth() const { return tells_depth_; }

 private:
  /// What volumes are registered to, and how that lies to the anchor.
  struct Link {
    std::optional<VolumeReference> global;
    std::optional<elastic::ElasticReference> bending;
    Transform from_anchor;
    Matrix4 in_plane;  ///< What the tracker found for it.
    double uncertainty_px = 0;
    double best_correlation = 0;
  };

  bool is_full() const { return options_.registration.volume; }
  StagePtr volume_at(int64_t index) const;
  Matrix4 in_plane(int64_t index) const;
  void link_to(Link& link, const elastic::Scene& scene, const Transform& from_anchor);
  void measure(int64_t index, Link& link, const VolumeLoader& loader);
  void renew(Link& link, int64_t index, const VolumeLoader& loader);
  const VolumeFinding& first_try(int64_t index, const Execution& execution);
  const VolumeFinding& measured(int64_t index, const Execution& execution);
  /// Whether not even the anchor's neighbours show their depth. Otherwise a volume that does not is in doubt.
  bool lacks_depth(const Execution& execution);
  Registration with_depth(Registration planar, const VolumeFinding& found) const;
  Matrix4 from_neighbours(int64_t index, const Execution& execution);

  StagePtr input_;
  Tracker& tracker_;
  AlignOptions options_;
  int64_t anchor_;
  Layout like_;
  CorrectPlane correct_;
  double scale_doubt_ = 0;     // As StillThings', if that correction is used.
  std::array<Link, 2> links_;  // For the volumes after the anchor, and if they are followed in order, those before.
  std::map<int64_t, VolumeFinding> found_;
  std::set<int64_t> relayed_;  // Those that have had a second try.
  Model model_ = Model::kShift;
  bool tells_depth_ = false;
};

}  // namespace voxelmill
