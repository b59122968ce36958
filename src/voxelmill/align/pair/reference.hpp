#pragma once

#include <mutex>

#include "voxelmill/align/pair/correlate.hpp"
#include "voxelmill/align/pair/keypoint_matcher.hpp"
#include "voxelmill/align/pair/model_choice.hpp"
#include "voxelmill/align/pair/registration.hpp"
#include "voxelmill/align/pair/symmetry.hpp"

namespace voxelmill {

/// What registering one frame takes, for planning.
constexpr double kRegisterSecondsPerPixel = 4e-8;
int64_t register_bytes(int64_t pixels);

/// A registration, with what a stack needs to know of it. One that is not ok keeps the best transform that was tried.
struct Finding : Registration {
  Model model = Model::kShift;  ///< The one that was fitted.
  double significance = 0;      ///< As Refinement's.
  double correlation = 0;       ///< Of the two frames' gradients.
  double turn_deviations = 0;   ///< For a shift under kAuto: the rotation, in standard errors.
  bool is_ambiguous = false;    ///< Whether other transforms fit as well.
  bool is_blank = false;
  bool is_other_contrast = false;
  bool keeps_matrix = false;  ///< Not ok, and yet better than its neighbours' transforms would be.
  WiderModel wider;
  double bend_px = 0;  ///< What a field would still remove, if that is clear.
  Pulls pulls{};
};

Finding failed_finding(std::string reason);
/// Whether a frame, or the region of it that the options name, is of one value.
bool is_blank_frame(Queue& queue, const Array& frame, const RegisterOptions& options);
/// Flags a finding that is more uncertain than the options allow.
void limit_uncertainty(Finding& found, const RegisterOptions& options);

/// What is known of the frames that a reference will be given.
struct Expectations {
  /// Whether they may show another stain or modality.
  bool other_contrast = false;
  /// Under kAuto: whether they are known to turn.
  bool rotation = false;
  /// If the reference is a mean of such frames: the blur that best_smoothing gives for one of them. Otherwise 0.
  double frame_sigma = 0;
  /// The least blur under which to compare them.
  double least_sigma = 0;
};

/// A frame prepared once, against which many are registered: the ladder of estimators, and the verdict.
/// Frames are contiguous, of a native type, corrected, and on the queue's device. `find` is safe from any thread.
class Reference {
 public:
  Reference(Queue& queue, const Array& frame, const RegisterOptions& options, const Expectations& expectations = {});
  /// `expected` is where the motion so far would put the frame. It chooses among transforms that fit equally well.
  Finding find(Queue& queue, const Array& moving, const std::optional<Matrix>& expected = {}) const;
  /// Whether `find_usual` can be used: on a device that runs kernels, and where only one transform can fit.
  bool takes_batches(Queue& queue) const;
  /// For frames (n, y, x) that have probably moved much as `starts` says. Only those that leave no doubt get a finding;
  /// the others need `find`.
  std::vector<std::optional<Finding>> find_usual(Queue& queue, const Array& frames,
                                                 const std::vector<Matrix>& starts) const;
  /// Why no frame can be registered against it, or "".
  const std::string& defect() const { return defect_; }
  /// The blur under which frames are compared.
  double sigma() const { return sigma_; }

 private:
  /// A search by correlation. Its spectra are made when a frame first needs them.
  struct Search {
    int level;
    std::vector<double> angles_deg;
    std::map<Shape, Correlator> correlators;
  };

  Finding by_pixels_alike(Queue& queue, Pyramid& moving, const std::optional<Matrix>& expected) const;
  Finding by_keypoints(Queue& queue, Pyramid& moving, bool& is_unique) const;
  Finding by_correlation(Queue& queue, Pyramid& moving, const Matrix& expected) const;
  Finding by_other_contrast(Queue& queue, Pyramid& moving, const Finding& alike) const;
  Finding among_repeats(Queue& queue, Pyramid& moving, Finding found, const std::optional<Matrix>& expected) const;
  Matrix propose(Queue& queue, Pyramid& moving, Search& search, const Reach& reach) const;
  std::optional<Refinement> refine(Queue& queue, Pyramid& moving, const Matrix& start, int level, bool judge) const;
  Finding finding_of(const Refinement& refined, std::string method) const;
  Finding judged(Finding found) const;
  Reach allowed_reach() const;
  bool is_within_reach(const Matrix& matrix) const;

  RegisterOptions options_;
  Expectations expectations_;
  Model model_;  // The one that is fitted.
  Matrix to_region_;
  // Every level is made in the constructor, so reading one changes nothing.
  mutable std::optional<Pyramid> pyramid_;
  std::optional<Refiner> refiner_;
  std::optional<KeypointMatcher> matcher_;
  std::optional<Symmetry> symmetry_;
  double sigma_ = 1;
  std::string defect_;
  mutable std::mutex search_mutex_;
  mutable std::vector<Search> searches_;
};

}  // namespace voxelmill
