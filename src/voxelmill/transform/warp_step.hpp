#pragma once

#include <functional>

#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/transform/warp.hpp"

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
  /// Warps contiguous frames of a native type. The last argument is the place of the first result.
  using WarpNative = std::function<void(const Array& in, const Array& out, const Sampling& sampling, int64_t place)>;

  explicit WarpStep(Setting setting);

  const Sampling& sampling() const { return setting_.sampling; }
  int first_spatial() const { return layout().ndim() - static_cast<int>(setting_.shape.size()); }
  int64_t frames_in(const Box& box) const;
  Box with_whole_frames(Box box, const Shape& shape) const;
  /// The index of a box's frame along each of the caller's axes, with 0 for the spatial ones.
  Shape index_of(const Box& box, int64_t frame) const;
  /// Of the words of a wide type, and of the spline.
  int64_t scratch_bytes(const Box& box, const Box& in) const;
  /// Has `warp` fill a tile, in whichever way its type and its place in the result need.
  void fill_tile(Queue& queue, const Tile& in, const Tile& out, const WarpNative& warp) const;

 private:
  Setting setting_;
};

/// Checks the input, and brings it to the type and the order of axes that a WarpStep needs. `shape` has `dimensions`
/// lengths, or none for the input's.
StagePtr build_warp(StagePtr input, int dimensions, const Sampling& sampling, const Shape& shape,
                    const std::function<StagePtr(WarpStep::Setting)>& make_step);

}  // namespace voxelmill
