#pragma once

#include <cmath>

#include "voxelmill/align/elastic/ladder.hpp"
#include "voxelmill/align/pair/model.hpp"

namespace voxelmill {

/// A volume's voxels in true space.
struct VolumeExtent {
  Point3 centre() const { return {(size[0] - 1) / 2.0, (size[1] - 1) / 2.0, (size[2] - 1) / 2.0}; }
  std::array<Point3, 8> corners() const { return corners_between({}, {size[0] - 1.0, size[1] - 1.0, size[2] - 1.0}); }
  /// The root mean square distance, in voxels, between where two transforms put the corners.
  double corner_distance(const Matrix4& one, const Matrix4& other) const;
  /// A turn about the centre that is rigid in true space. `turn` lies along its axis, and its length is the angle.
  Matrix4 rotation(const Point3& turn) const;

  elastic::Triple size;  ///< Unbinned.
  Point3 aspect;
};

struct VolumeFit {
  Matrix4 matrix;
  double uncertainty_px = INFINITY;  ///< At the corners.
  double depth_uncertainty_px = INFINITY;
  double residual_px = NAN;
  double correlation = 0;
  double significance = 0;
  double matched = 0;  ///< The share of the reference's detail that the volume agrees with.
  double overlap = 0;  ///< The share of its voxels that were compared.
  /// Whether the detail leaves the shift along z open, or anything else. What is open stays as it started.
  bool is_depth_open = false;
  bool is_other_open = false;
};

/// Gauss-Newton steps on one rung, from `start`, within the shift, rigid, similarity or affine motions of true space.
///
/// The cells of elastic/comparison.hpp are the observations, so brightness and whatever has changed are discounted. The
/// uncertainty is the larger of what the noise predicts and what the cells' disagreement shows. The rung that `is_last`
/// ends with cubic interpolation.
VolumeFit fit_volume(Queue& queue, const VolumeExtent& extent, const elastic::Rung& rung, const Array& reference,
                     const Array& moving, Model model, const Matrix4& start, bool is_last);

}  // namespace voxelmill
