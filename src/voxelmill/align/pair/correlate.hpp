#pragma once

#include <cmath>
#include <vector>

#include "voxelmill/align/pair/spectrum.hpp"
#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

/// Takes the origin to the middle of an image, rounded down to a pixel.
Matrix to_middle(const Shape& shape);

/// Where the middle of the reference may lie in the moving image.
struct Reach {
  Point centre;
  double radius = INFINITY;
};

/// Finds a shift and one of a set of rotations by cross-correlation of small float32 images on the host.
///
/// Images are windowed and padded. Their spectra are half whitened, so that neither shading nor noise rules the peak,
/// and then blurred by `sigma` pixels.
class Correlator {
 public:
  Correlator(const Array& reference, const Shape& moving_shape, const std::vector<double>& angles_deg, double sigma);

  /// From the reference's pixels to the moving image's. A rotation must match clearly better than the first angle.
  /// Safe from any thread.
  Matrix best_match(const Array& moving, const Reach& reach) const;
  /// If the first angle is 0: the shortest shifts under which the reference may repeat, one of each opposed
  /// pair.
  std::vector<Matrix> repeating_shifts() const;
  /// Given the reference itself, and angles that rise from 0 to 180: the least rotations under which it may repeat.
  std::vector<Matrix> repeating_turns(const Array& reference) const;

 private:
  struct Match {
    Matrix matrix;
    float height = 0;
  };

  std::vector<Match> match_each_angle(const Array& moving, const Reach& reach) const;
  Array surface_of(const Spectrum& moving, int64_t angle) const;
  Spectrum spectrum_of(const Array& faded, const Matrix& canvas_to_image) const;

  Shape canvas_;
  double sigma_;
  std::vector<Matrix> placements_;  ///< From the reference to the canvas.
  std::vector<Spectrum> spectra_;
};

}  // namespace voxelmill
