#pragma once

#include <mutex>

#include "voxelmill/align/pair/correlate.hpp"
#include "voxelmill/align/pair/point_fit.hpp"
#include "voxelmill/align/pair/refine.hpp"
#include "voxelmill/align/pair/registration.hpp"
#include "voxelmill/features/keypoints.hpp"

namespace voxelmill {

/// What registering one frame takes, for planning.
constexpr double kRegisterSecondsPerPixel = 4e-8;
int64_t register_bytes(int64_t pixels);

/// A frame prepared once, against which many are registered: the ladder of estimators, and the verdict.
/// Frames are contiguous, of a native type, corrected, and on the queue's device. `find` is safe from any thread.
class Reference {
 public:
  Reference(Queue& queue, const Array& frame, const RegisterOptions& options);
  Registration find(Queue& queue, const Array& moving) const;
  /// Why no frame can be registered against it, or "".
  const std::string& defect() const { return defect_; }

 private:
  struct Features {
    Keypoints keypoints;
    std::vector<std::array<float, 4>> places;  ///< On the host: x, y, scale and angle in the level's pixels.
    int level = 0;
  };
  /// A search by correlation. Its spectra are made when a frame first needs them.
  struct Search {
    int level;
    std::vector<double> angles_deg;
    std::map<Shape, Correlator> correlators;
  };

  Features features_of(Queue& queue, Pyramid& pyramid) const;
  std::vector<PointPair> matches_with(Queue& queue, const Features& moving) const;
  Registration by_keypoints(Queue& queue, Pyramid& moving) const;
  Registration by_correlation(Queue& queue, Pyramid& moving) const;
  Registration judged(Registration found, double significance) const;

  RegisterOptions options_;
  Matrix to_region_;
  // Every level is made in the constructor, so reading one changes nothing.
  mutable std::optional<Pyramid> pyramid_;
  std::optional<Refiner> refiner_;
  double sigma_ = 1;
  Features features_;
  std::string defect_;
  mutable std::mutex search_mutex_;
  mutable std::vector<Search> searches_;
};

}  // namespace voxelmill
