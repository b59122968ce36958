#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

/// kAuto is a shift, or a rigid motion where the data shows rotation. It counts as kRigid where one model is needed.
/// kElastic is a field on top of kAuto, and no matrix: the functions here do not take it.
enum class Model { kAuto, kShift, kRigid, kSimilarity, kAffine, kHomography, kElastic };

constexpr int kMostParameters = 8;
using Parameters = std::array<double, kMostParameters>;

int parameter_count(Model model);
std::string_view name_of(Model model);

/// How `p` moves with each parameter, near the identity. A homography that takes p to `q` is linear in its parameters
/// given q; pass p again for a plain derivative.
std::array<Point, kMostParameters> motion_basis(Point p, Point q);
/// The transform of those parameters. All zeros give the identity.
Matrix motion_matrix(Model model, const Parameters& parameters);
/// `matrix` with the rounding errors removed that would take it out of the model, such as a shift's 1s being 1.
Matrix tidied(Model model, const Matrix& matrix);

/// The transform of `model` that is nearest to `matrix`, and agrees with it at `place`.
Matrix reduced(Model model, const Matrix& matrix, Point place);
/// In radians, from x towards y.
double rotation_of(const Matrix& matrix);

/// A frame's corners, and coordinates of about -1 to 1 across it, in which fits are well conditioned.
struct Extent {
  Extent(int64_t height, int64_t width);
  /// The mean distance between where two transforms put the corners.
  double corner_distance(const Matrix& one, const Matrix& other) const;
  /// Whether a transform neither mirrors nor folds the frame, nor scales it more than eightfold.
  bool is_plausible(const Matrix& matrix) const;

  Point centre() const { return from_unit({0, 0}); }

  std::array<Point, 4> corners;
  double radius;
  Matrix to_unit;
  Matrix from_unit;
};

}  // namespace voxelmill
