#pragma once

#include <functional>
#include <vector>

#include "voxelmill/geometry/matrix.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

/// kCubic is Keys's kernel with a = -0.5. kSpline is the interpolating cubic B-spline.
enum class Interpolation { kNearest, kLinear, kCubic, kSpline };

/// How a frame is read between and beyond its pixels.
///
/// The frame covers its pixels' squares: from -0.5 up to, but not including, width - 0.5. Within that, taps past the
/// edge repeat the edge pixel, so the fill never mixes with data. Outside it the result is `fill`, unless `clamp` is
/// set.
struct Sampling {
  Interpolation interpolation = Interpolation::kLinear;
  double fill = 0;
  bool clamp = false;

  void describe(OptionList& list);
};

struct WarpOptions {
  /// 6 or 9 values by rows, or 9 for each frame.
  std::vector<double> matrix;
  Sampling sampling;
  Shape shape;

  void describe(OptionList& list);
};

/// result(p) = input(M p) on (x, y, 1), frame by frame, in the input's type. Positions are exact to 1e-5 pixels. A
/// projective matrix fills wherever M p has not the sign, in its last element, that it has at the result's centre.
/// The voxel size follows an affine matrix that scales; it is dropped if there is no one answer.
StagePtr warp(StagePtr input, const WarpOptions& options);
Image warp(const Image& image, const WarpOptions& options, const Execution& execution = {});

/// Warps each frame by its own matrix. `matrix_of` gets the frame's index along each axis of the input, with 0 for Y
/// and X. `shape` is (rows, columns), or empty for the input's. The voxel size is left as it is.
StagePtr warp_each(StagePtr input, std::function<Matrix(const Shape& index)> matrix_of, const Sampling& sampling,
                   const Shape& shape = {});

/// Warps contiguous frames of shape (n, y, x) and a native type into frames of the same type and any size.
void warp_frames(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling);

}  // namespace voxelmill
