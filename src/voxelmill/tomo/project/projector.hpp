#pragma once
// The matched pair of projectors under every iterative method.
//
// The model is Joseph's (IEEE Trans. Med. Imaging 1, 1982). A ray steps through the rows or the columns, whichever it
// crosses more steeply, interpolates linearly within each, and weights each step by its length. That is the mean of
// square pixels over a strip one pixel wide. Where bins are narrower than pixels at the axis, the strip narrows with
// them, down to a quarter. Where they are wider, the interpolation widens, so that no pixel falls between two rays. In
// a cone it also runs along z, within each column of voxels, and so it does for any views whose rows are level and
// follow each other along z, such as a helix's. Where any view lies otherwise, each ray steps along whichever of the
// three axes it runs most, and interpolates within the planes across that. The backprojector gathers the very same
// weights, pixel by pixel: there are no atomics, and the bytes repeat.
//
// Arrays are packed: images as (packs, y, x, lanes), and sinograms as (packs, views, bins, lanes). A pack interleaves
// independent slices. Where rays cross slices there is one pack, whose lanes are the slices or the rows.

#include "voxelmill/tomo/project/operator.hpp"

namespace voxelmill::tomo {

class Projector final : public Operator {
 public:
  /// Packed sinograms hold the views that `order` lists, in that order. Plain ones hold them by their numbers,
  /// unless they are `in_order` too.
  Projector(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, const std::vector<int>& order,
            bool in_order = false);

  Queue& queue() const override { return queue_; }
  Views all() const override { return {0, lattice_.views}; }
  int bins() const override { return lattice_.bins; }
  const Shape& image_shape() const { return image_shape_; }
  bool crosses_slices() const override { return crosses_slices_; }

  Array new_image(int64_t count = 1) const override;
  Array new_sinogram() const override { return queue_.empty(DType::kF32, sinogram_shape_); }
  Array view_of(const Array& sinogram, int view) const override;
  /// Between packed arrays and the slab's contiguous (z, y, x) and (views, rows, bins). The latter holds the views from
  /// `first_view` on.
  Array pack_image(const Array& image) const;
  Array pack_sinogram(const Array& sinogram) const;
  void unpack_image(const Array& packed, const Array& image) const;
  void unpack_sinogram(const Array& packed, const Array& sinogram, int64_t first_view = 0) const;

  void project(const Array& image, Views views, const Array& sinogram, const RayRule& rule = {}) const override;
  void backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule = kPlainSum,
                   const Array& masks = {}) const override;
  /// There is one part, the whole.
  void for_each_part(const std::vector<Operand>& operands, int halo, const PartWork& work) const override;

 private:
  friend class UpdateRun;

  /// Whether a GPU spreads each ray of so few views over many threads. Such a pass takes about as long as its launch.
  bool shares_rays(int view_count) const;
  void reorder(const Array& plain, const Array& packed, bool is_sinogram, int64_t first_view, bool packs) const;
  Array transposed(const Array& image) const;
  bool has_level_rays(Views views) const;
  /// On a GPU, where rays cross slices.
  void project_volume(const Array& image, Views views, const Array& sinogram, const RayRule& rule) const;
  void backproject_volume(const Array& sinogram, Views views, const Array& image, const PixelRule& rule,
                          const Array& masks) const;
  Defines volume_defines(bool weighs) const;

  Queue& queue_;
  Lattice lattice_;
  bool crosses_slices_;
  bool is_upright_;
  bool fits_tiles_;
  int64_t scan_rays_;
  Shape image_shape_, sinogram_shape_;
  std::vector<float> host_views_;
  Array order_, views_, norms_;
  Defines defines_;
};

}  // namespace voxelmill::tomo
