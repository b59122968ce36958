#pragma once

#include <functional>

#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {

/// What the steps that warp have in common. The spatial axes are the last, and each position along the others is a
/// frame.
class WarpStep : public Step {
 public:
  struct Setting {
    StagePtr input;
    Sampling sampling;           ///< With the result's type.
    Shape shape;                 ///< Of a frame of the result.
    std::vector<int> positions;  ///< Where each leading axis stands in the caller's own order.
  };

 protected:
  explicit WarpStep(Setting setting);

  const Sampling& sampling() const { return setting_.sampling; }
  int dimensions() const { return static_cast<int>(setting_.shape.size()); }
  int first_spatial() const { return layout().ndim() - dimensions(); }
  /// The (x, y, z) of a start or a size, with `absent` for a frame's z.
  MappingPlan::Ints spatial_part(const Shape& all, int absent) const;
  int64_t frames_in(const Box& box) const;
  Box with_whole_frames(Box box, const Shape& shape) const;
  /// The index of a box's frame along each of the caller's axes, with 0 for the spatial ones.
  Shape index_of(const Box& box, int64_t frame) const;
  /// Of warping alone. `in_planes` says that every transform `keeps_planes`.
  Cost warping_cost(const Box& box, const Box& in, bool in_planes) const;
  /// Whether it is a 3x3 matrix and nothing more, which has kernels of its own.
  bool keeps_planes(const Transform& transform) const;
  /// Scaled so that the divisor is 1 at the result's centre, and positive on the side that is kept.
  Matrix4 facing_forward(Matrix4 matrix) const;
  /// With a transform for each of the tile's frames.
  void warp_tile(Queue& queue, const Tile& in, const Tile& out, std::vector<Transform> transforms) const;

 private:
  /// Warps contiguous frames of a native type. The last argument is the place of the first result.
  using WarpNative = std::function<void(const Array& in, const Array& out, const Sampling& sampling, int64_t place)>;

  /// Has `warp` fill a tile, in whichever way its type and its place in the result need.
  void fill_tile(Queue& queue, const Tile& in, const Tile& out, const WarpNative& warp) const;

  Setting setting_;
};

/// Checks the input, and brings it to the type and the order of axes that a WarpStep needs. `shape` has `dimensions`
/// lengths, or none for the input's.
StagePtr build_warp(StagePtr input, int dimensions, const Sampling& sampling, const Shape& shape,
                    const std::function<StagePtr(WarpStep::Setting)>& make_step);

}  // namespace voxelmill
