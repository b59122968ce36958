#pragma once

#include <vector>

#include "voxelmill/align/pair/spectrum.hpp"
#include "voxelmill/transform/matrix.hpp"

namespace voxelmill {

/// Finds a shift and one of a set of rotations by cross-correlation of small float32 images on the host.
///
/// Images are windowed and padded. Their spectra are half whitened, so that neither shading nor noise rules the peak,
/// and then blurred by `sigma` pixels.
class Correlator {
 public:
  Correlator(const Array& reference, const Shape& moving_shape, const std::vector<double>& angles_deg, double sigma);

  /// From the reference's pixels to the moving image's. Safe from any thread.
  Matrix best_match(const Array& moving) const;

 private:
  Spectrum spectrum_of(const Array& faded, const Matrix& canvas_to_image) const;

  Shape canvas_;
  double sigma_;
  std::vector<Matrix> placements_;  ///< From the reference to the canvas.
  std::vector<Spectrum> spectra_;
};

}  // namespace voxelmill
