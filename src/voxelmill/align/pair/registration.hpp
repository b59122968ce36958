#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "voxelmill/align/pair/model.hpp"
#include "voxelmill/core/execution.hpp"
#include "voxelmill/core/image.hpp"
#include "voxelmill/transform/transform.hpp"

namespace voxelmill {

class OptionList;

struct RegisterOptions {
  Model model = Model::kAffine;
  /// These three are used for estimating only, and are fixed to the detector: they apply to every frame alike.
  LazyImage flat;
  LazyImage dark;
  Image mask;
  Shape region;
  bool refine = true;
  double max_uncertainty_px = 2;
  std::optional<double> max_shift_px;
  bool volume = false;

  void describe(OptionList& list);
};

/// A transform, and whether it can be trusted.
struct Registration {
  /// From the reference to the moving frame: aligned(p) = moving(M p), unless `transform` says more.
  Matrix matrix;
  bool ok = false;
  /// Why it is not ok; empty if it is.
  std::string reason;
  /// "sift" or "correlation", with "+pixels" if refined; "information"; "reference"; or, if nothing was found, "none"
  /// or "neighbours". With a field, "+elastic" follows.
  std::string method = "none";
  /// Keypoint matches that agree with it; 0 if it was found by correlation.
  int inliers = 0;
  /// The typical local misalignment that is left, noise included.
  double residual_px = NAN;
  /// The expected error at the frame's corners, or of a field wherever it was measured, as a root mean square.
  double uncertainty_px = NAN;
  /// For a frame that has planes: how far it has drifted along Z.
  double shift_z = 0;
  /// For volumes, in place of `matrix` and `shift_z`.
  std::optional<Matrix4> volume_matrix;
  /// For the elastic model.
  DisplacementField field;

  /// All of it: aligned(p) = moving(transform(p)).
  Transform transform() const { return {volume_matrix.value_or(Matrix4::of_planes(matrix, shift_z)), field}; }
};

/// Finds how one frame has moved against another. They may differ in size, type and brightness; colour is turned to
/// gray.
///
/// SIFT matches propose a transform, or cross-correlation where they are too few; it is then refined on the pixels.
/// Frames of another contrast are matched inverted, or by their mutual information.
/// With `volume`, the two are volumes, and the models are those of true space.
/// A frame that is blank, unrelated or too vague gives a result that is not ok, with the identity, and no exception.
Registration register_frames(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options = {},
                             const Execution& execution = {});

}  // namespace voxelmill
