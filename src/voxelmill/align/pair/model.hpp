#pragma once

#include <array>
#include <cstdint>

#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

enum class Model { kShift, kRigid, kSimilarity, kAffine, kHomography };

constexpr int kMostParameters = 8;
using Parameters = std::array<double, kMostParameters>;

int parameter_count(Model model);

/// How `p` moves with each parameter, near the identity. A homography that takes p to `q` is linear in its parameters
/// given q; pass p again for a plain derivative.
std::array<Point, kMostParameters> motion_basis(Point p, Point q);
/// The transform of those parameters. All zeros give the identity.
Matrix motion_matrix(Model model, const Parameters& parameters);
/// `matrix` with the rounding errors removed that would take it out of the model, such as a shift's 1s being 1.
Matrix tidied(Model model, const Matrix& matrix);

/// A frame's corners, and coordinates of about -1 to 1 across it, in which fits are well conditioned.
struct Extent {
  Extent(int64_t height, int64_t width);
  /// The mean distance between where two transforms put the corners.
  double corner_distance(const Matrix& one, const Matrix& other) const;
  /// Whether a transform neither mirrors nor folds the frame, nor scales it more than eightfold.
  bool is_plausible(const Matrix& matrix) const;

  std::array<Point, 4> corners;
  double radius;
  Matrix to_unit;
  Matrix from_unit;
};

}  // namespace voxelmill
