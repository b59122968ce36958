#pragma once

#include "voxelmill/tomo/project/operator.hpp"
#include "voxelmill/tomo/store.hpp"

namespace voxelmill::tomo {

/// The projectors for rays that cross slices, on arrays of any size. Those lie in a Store, as (1, z, y, x) and (1,
/// views, rows, bins), and pass through the device in blocks of slices and lines, and patches of views and rows. Sums
/// are formed in another order than a Projector's, and differ from its by rounding alone.
///
/// If the job's device is "auto", the blocks and patches are shared among all GPUs of the queue's kind.
class StreamedProjector final : public Operator {
 public:
  /// Sinograms hold the views that `order` lists, in that order. Throws if a few views do not fit the memory.
  StreamedProjector(Queue& queue, const ScanGrid& scan_grid, std::vector<int> order, const Execution& execution);

  Queue& queue() const override { return *queues_.front(); }
  Views all() const override { return {0, static_cast<int>(order_.size())}; }
  int bins() const override { return scan_grid_.geometry.bins; }
  bool crosses_slices() const override { return true; }

  Array new_image(int64_t count = 1) const override;
  Array new_sinogram() const override;
  Array view_of(const Array& sinogram, int view) const override;

  void project(const Array& image, Views views, const Array& sinogram, const RayRule& rule = {}) const override;
  /// It takes no masks.
  void backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule = kPlainSum,
                   const Array& masks = {}) const override;
  void for_each_part(const std::vector<Operand>& operands, int halo, const PartWork& work) const override;

 private:
  /// Some views and rows.
  struct Patch {
    Views views;
    int64_t first_row = 0, rows = 0;
  };

  std::vector<int> views_in(Views views) const;
  Slab with_its_rows(Slab block, Views views) const;
  std::vector<Patch> patches_of(Views views) const;
  /// No image stands for one of ones.
  void project_patch(Queue& queue, const Array& image, const Patch& patch, const Array& sinogram,
                     const RayRule& rule) const;
  void backproject_block(Queue& queue, const Array& sinogram, Views views, Slab block, const Array& image,
                         const PixelRule& rule) const;
  void share_out(int64_t count, const std::function<void(Queue& queue, int64_t item)>& work) const;

  const ScanGrid& scan_grid_;
  std::vector<int> order_;
  std::vector<Queue*> queues_;
  int64_t budget_bytes_;
  Shape block_;         ///< The most slices and lines at once.
  int64_t patch_rows_;  ///< The most rows at once, of all views together.
  mutable Store store_;
  mutable Array lengths_;  ///< Of every ray within the grid, from their first use on.
};

}  // namespace voxelmill::tomo
