#pragma once

#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

/// Zeroes what lies outside the field of view in a slab's contiguous (slices, y, x).
void mask_outside_field(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, const Array& volume);

/// A step from a sinogram to a volume, slab by slab. It converts the input to float32, and applies the mask.
class Reconstruction : public Step {
 protected:
  Reconstruction(std::string name, const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask);
  const ScanGrid& scan_grid() const { return scan_grid_; }

  /// Whether the slices cannot be computed apart.
  virtual bool is_coupled() const { return false; }
  virtual Cost slab_cost(const Slab& slab) const = 0;
  /// From (views, rows, bins) into (slices, y, x). Neither is empty.
  virtual void reconstruct(Queue& queue, const Slab& slab, const Array& sinogram, const Array& volume) const = 0;
  /// Of a slab in packed form, on any device.
  int64_t image_bytes(const Slab& slab) const;
  int64_t sinogram_bytes(const Slab& slab) const;

 private:
  Slab slab_of(const Box& box) const;
  Box widen(const Box& box) const final;
  Box input_box(const Box& box) const final;
  Cost own_cost(const Box& box) const final { return slab_cost(slab_of(box)); }
  void run(Queue& queue, const Tile& in, const Tile& out) const final;

  ScanGrid scan_grid_;
  bool mask_;
};

}  // namespace voxelmill::tomo
