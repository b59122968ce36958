#pragma once
// The matched pair of projectors under every iterative method.
//
// The model is Joseph's (IEEE Trans. Med. Imaging 1, 1982). A ray steps through the rows or the columns, whichever it
// crosses more steeply, interpolates linearly within each, and weights each step by its length. That is the mean of
// square pixels over a strip one pixel wide. Where bins are narrower than pixels at the axis, the strip narrows with
// them, down to a quarter. Where they are wider, the interpolation widens, so that no pixel falls between two rays. In
// a cone it also runs along z, within each column of voxels. The backprojector gathers the very same weights, pixel by
// pixel: there are no atomics, and the bytes repeat.
//
// Arrays are packed: images as (packs, y, x, lanes), and sinograms as (packs, views, bins, lanes). A pack interleaves
// independent slices. A cone has one pack, whose lanes are its slices or its rows.

#include <limits>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

/// Consecutive views, in the projector's order.
struct Views {
  int first = 0, count = 0;
};

/// What becomes of a ray's sum. The arrays are whole packed sinograms, or none.
struct RayRule {
  Array data;               ///< If set, the value is this minus the sum.
  bool per_length = false;  ///< Divides the value by the ray's length within the grid.
  Array misfit;             ///< Receives the value before that division.
};

constexpr float kUnbounded = std::numeric_limits<float>::infinity();
constexpr PixelRule kPlainSum{.gain = 1, .lower = -kUnbounded, .upper = kUnbounded};

class Projector {
 public:
  /// Packed sinograms hold the views that `order` lists, in that order.
  Projector(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, const std::vector<int>& order);

  Queue& queue() const { return queue_; }
  Views all() const { return {0, lattice_.views}; }
  const Shape& image_shape() const { return image_shape_; }
  /// Whether the lanes are the slices of one volume, and not separate problems.
  bool is_cone() const { return is_cone_; }

  Array new_image() const { return queue_.empty(DType::kF32, image_shape_); }
  Array new_sinogram() const { return queue_.empty(DType::kF32, sinogram_shape_); }
  /// Between packed arrays and the slab's contiguous (z, y, x) and (views, rows, bins). The latter holds the views from
  /// `first_view` on.
  Array pack_image(const Array& image) const;
  Array pack_sinogram(const Array& sinogram) const;
  void unpack_image(const Array& packed, const Array& image) const;
  void unpack_sinogram(const Array& packed, const Array& sinogram, int64_t first_view = 0) const;

  /// Writes only the given views of `sinogram`.
  void project(const Array& image, Views views, const Array& sinogram, const RayRule& rule = {}) const;
  /// `masks` is none, or uint8 of the image's shape.
  void backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule = kPlainSum,
                   const Array& masks = {}) const;

 private:
  friend class UpdateRun;

  /// Whether a GPU spreads each ray of so few views over many threads. Such a pass takes about as long as its launch.
  bool shares_rays(int view_count) const;
  void reorder(const Array& plain, const Array& packed, bool is_sinogram, int64_t first_view, bool packs) const;
  Array transposed(const Array& image) const;
  bool has_level_rays(Views views) const;

  Queue& queue_;
  Lattice lattice_;
  bool is_cone_;
  bool fits_tiles_;
  int64_t scan_rays_;
  Shape image_shape_, sinogram_shape_;
  std::vector<float> host_views_;
  Array order_, views_, norms_;
  Defines defines_;
};

}  // namespace voxelmill::tomo
