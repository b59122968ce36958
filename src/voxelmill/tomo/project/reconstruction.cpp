#include "voxelmill/tomo/project/reconstruction.hpp"

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill::tomo {
namespace {

struct Masking : Pointwise {
  static constexpr const char* kFile = "tomo/project/mask";
#include "voxelmill/tomo/project/mask.kernel"
};

int64_t packed_count(const ScanGrid& scan_grid, int64_t slices) {
  return scan_grid.crosses_slices() || scan_grid.slices < 3 ? slices : round_up(slices, 4);
}

}  // namespace

void mask_outside_field(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, const Array& volume) {
  const Geometry& geometry = scan_grid.geometry;
  FOR_EACH_POINT(queue, Masking, mask_field, {scan_grid.width, scan_grid.height, slab.slices}, volume,
                 scan_grid.lattice(slab), geometry.field_radius() / scan_grid.pixel_size,
                 geometry.beam == Beam::kCone ? scan_grid.pixel_size / geometry.source_axis : 0.0, scan_grid.rows);
}

Reconstruction::Reconstruction(std::string name, const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask)
    : Step(std::move(name), cast(sinogram, DType::kF32), scan_grid.volume_layout(sinogram->layout())),
      scan_grid_(scan_grid),
      mask_(mask) {}

int64_t Reconstruction::image_bytes(const Slab& slab) const {
  return 4 * packed_count(scan_grid_, slab.slices) * scan_grid_.height * scan_grid_.width;
}

int64_t Reconstruction::sinogram_bytes(const Slab& slab) const {
  return 4 * packed_count(scan_grid_, slab.rows) * scan_grid_.geometry.views() * scan_grid_.geometry.bins;
}

Slab Reconstruction::slab_of(const Box& box) const {
  return scan_grid_.is_stack && !is_coupled() ? scan_grid_.slab_of_slices(box.start[0], box.size[0])
                                              : scan_grid_.whole();
}

Box Reconstruction::widen(const Box& box) const {
  Box wide = Box::whole(layout().shape);
  if (scan_grid_.is_stack && !is_coupled()) wide.set_range(0, box.start[0], box.end(0), scan_grid_.slices);
  return wide;
}

Box Reconstruction::input_box(const Box& box) const {
  Box rows = Box::whole(input()->layout().shape);
  const Slab slab = slab_of(box);
  if (scan_grid_.is_stack) rows.set_range(1, slab.first_row, slab.first_row + slab.rows, scan_grid_.rows);
  return rows;
}

void Reconstruction::run(Queue& queue, const Tile& in, const Tile& out) const {
  const Slab slab = slab_of(out.box);
  if (slab.rows == 0) return queue.zero(out.data);
  const Geometry& geometry = scan_grid_.geometry;
  reconstruct(queue, slab, in.data.reshape({geometry.views(), slab.rows, geometry.bins}),
              out.data.reshape({slab.slices, scan_grid_.height, scan_grid_.width}));
  if (mask_) mask_outside_field(queue, scan_grid_, slab, out.data);
}

}  // namespace voxelmill::tomo
