#pragma once

#include <functional>
#include <vector>

#include "voxelmill/transform/transform.hpp"

namespace voxelmill {

/// Finds shifts by cross-correlation of the gradients of small, blurred float32 volumes (1, z, y, x) on the host.
class VolumeSearch {
 public:
  struct Match {
    Matrix4 matrix;     ///< From the reference's voxels to the moving volume's.
    double height = 0;  ///< About the correlation coefficient.
  };

  explicit VolumeSearch(const Array& reference);

  /// A volume less its mean, with no NaN, and fading to 0 at its faces.
  static Array faded(const Array& volume);
  /// The two highest peaks among the shifts of `start` that `is_allowed`, highest first. `moving` is from `faded`.
  /// Safe from any thread.
  std::array<Match, 2> peaks(const Array& moving, const Matrix4& start,
                             const std::function<bool(const Matrix4&)>& is_allowed) const;

 private:
  /// Of the gradient, with a length of 1.
  Array spectrum_of(const Array& faded, const Matrix4& matrix) const;

  Shape canvas_;
  Matrix4 from_canvas_;
  std::vector<float> frequencies_;
  Array spectrum_;
};

}  // namespace voxelmill
