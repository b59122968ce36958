#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/transform/transform.hpp"

namespace voxelmill {

class OptionList;

/// kCubic is Keys's kernel with a = -0.5. kSpline is the interpolating cubic B-spline.
enum class Interpolation { kNearest, kLinear, kCubic, kSpline };

/// How a frame is read between and beyond its pixels.
///
/// The frame covers its pixels' squares: from -0.5 up to, but not including, width - 0.5. Within that, taps past the
/// edge repeat the edge pixel, so the fill never mixes with data. Outside it the result is `fill`, unless `clamp` is
/// set.
///
/// The cubics undershoot beside a lone count, and an unsigned result would gain what it cannot store. So there, a point
/// whose 4x4 taps are all under 8 is interpolated linearly.
struct Sampling {
  Interpolation interpolation = Interpolation::kLinear;
  double fill = 0;
  bool clamp = false;
  std::optional<DType> dtype;  ///< Of a stage's result. None keeps the input's.
  /// Extends that rule to counts under any gain: to points whose least tap is under 1/32 of the greatest. Not an
  /// option: aligning sets it, where a clipped undershoot would make each frame's brightness follow its shift.
  bool keeps_light = false;

  void describe(OptionList& list);
};

struct WarpOptions {
  /// 6 or 9 values by rows, or 9 for each frame. For volumes: 12 or 16, or 16 for each.
  std::vector<double> matrix;
  Sampling sampling;
  Shape shape;
  /// Needed only where the count of values leaves that open.
  bool volume = false;

  void describe(OptionList& list);
};

/// result(p) = input(M p) on (x, y, 1), frame by frame. Positions are exact to 1e-5 pixels. A
/// projective matrix fills wherever M p has not the sign, in its last element, that it has at the result's centre.
/// The voxel size follows an affine matrix that scales; it is dropped if there is no one answer. Under one matrix, the
/// origin is where the first pixel came from. A 4x4 matrix does the same to volumes, on (x, y, z, 1), with positions
/// exact to 2e-7 of the distance moved or turned through.
StagePtr warp(StagePtr input, const WarpOptions& options);
Image warp(const Image& image, const WarpOptions& options, const Execution& execution = {});

/// For a result whose first pixel lies at this place of the input. Call it before changing the voxel size.
void move_origin(Metadata& metadata, const Point3& first_pixel);

struct FrameTransforms {
  std::vector<Transform> transforms;  ///< Their fields, if they have any, share one grid.
  int dimensions = 2;                 ///< With 3, a frame is a volume.
  /// Which one is for the frame at this index along each axis of the input, with 0 for the spatial axes.
  std::function<size_t(const Shape& index)> choose;
};

/// Warps each frame by its own transform, in tiles: a box needs only the box that it maps to. `shape` is that of a
/// frame of the result, or empty for the input's. The voxel size is kept.
StagePtr warp_through(StagePtr input, FrameTransforms known, const Sampling& sampling, const Shape& shape = {});

/// Where warp_each gets its transforms.
struct FrameMatrices {
  /// `index` is the frame's along each axis of the input, with 0 for the spatial ones. `frame` is that frame, in a
  /// native type. Called from several threads at once.
  std::function<Transform(Queue& queue, const Shape& index, const Array& frame)> transform_of;
  /// Optional: as Step::set_up.
  std::function<void(Queue& queue, const Execution& execution)> set_up;
  Cost cost_of_one;
  int dimensions = 2;  ///< With 3, a frame is a volume.
};

/// Warps whole frames, each by its own transform. `shape` is that of a frame of the result, or empty for the input's.
/// The voxel size is kept.
StagePtr warp_each(StagePtr input, FrameMatrices matrices, const Sampling& sampling, const Shape& shape = {});

/// As warp_frames with the spline, for coefficients that are known already. They have the margin of spline.hpp.
void warp_coefficients(Queue& queue, const Array& coefficients, const Array& out, const Matrix& matrix, double fill);

/// Warps contiguous frames of shape (n, y, x) and a native type into frames of the same type and any size. Integers are
/// rounded as stream/rounding.hpp says, from `place` on.
void warp_frames(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling,
                 int64_t place = 0);

/// Where tiles lie in their frames, as (row, column).
struct WarpWindow {
  Shape in_start{0, 0};
  Shape out_start{0, 0};
  Shape out_shape;  ///< Of a whole frame of the result. Empty if that is the tile's.
};

/// The same with a matrix for each frame. `in` must hold every tap that lies within its frame.
void warp_frames(Queue& queue, const Array& in, const Array& out, std::vector<Matrix> matrices,
                 const Sampling& sampling, int64_t place, const WarpWindow& window = {});

}  // namespace voxelmill
