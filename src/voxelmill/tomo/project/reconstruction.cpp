#include "voxelmill/tomo/project/reconstruction.hpp"

#include "voxelmill/stream/cast.hpp"
#include "voxelmill/tomo/pointwise.hpp"

namespace voxelmill::tomo {
namespace {

struct Masking : Pointwise {
  static constexpr const char* kFile = "tomo/project/mask";
#include "voxelmill/tomo/project/mask.kernel"
};

int64_t packed_count(const Setup& setup, int64_t slices) {
  return setup.is_cone() || setup.slices < 3 ? slices : round_up(slices, 4);
}

}  // namespace

Reconstruction::Reconstruction(std::string name, const StagePtr& sinogram, const Setup& setup, bool mask)
    : Step(std::move(name), cast(sinogram, DType::kF32), setup.volume_layout(sinogram->layout())),
      setup_(setup),
      mask_(mask) {}

int64_t Reconstruction::image_bytes(const Slab& slab) const {
  return 4 * packed_count(setup_, slab.slices) * setup_.height * setup_.width;
}

int64_t Reconstruction::sinogram_bytes(const Slab& slab) const {
  return 4 * packed_count(setup_, slab.rows) * setup_.geometry.views() * setup_.geometry.bins;
}

Slab Reconstruction::slab_of(const Box& box) const {
  return setup_.is_stack && !is_coupled() ? setup_.slab_of_slices(box.start[0], box.size[0]) : setup_.whole();
}

Box Reconstruction::widen(const Box& box) const {
  Box wide = Box::whole(layout().shape);
  if (setup_.is_stack && !is_coupled()) wide.set_range(0, box.start[0], box.end(0), setup_.slices);
  return wide;
}

Box Reconstruction::input_box(const Box& box) const {
  Box rows = Box::whole(input()->layout().shape);
  const Slab slab = slab_of(box);
  if (setup_.is_stack) rows.set_range(1, slab.first_row, slab.first_row + slab.rows, setup_.rows);
  return rows;
}

void Reconstruction::run(Queue& queue, const Tile& in, const Tile& out) const {
  const Slab slab = slab_of(out.box);
  if (slab.rows == 0) return queue.zero(out.data);
  const Geometry& geometry = setup_.geometry;
  reconstruct(queue, slab, in.data.reshape({geometry.views(), slab.rows, geometry.bins}),
              out.data.reshape({slab.slices, setup_.height, setup_.width}));
  if (!mask_) return;
  FOR_EACH_POINT(queue, Masking, mask_field, {setup_.width, setup_.height, slab.slices}, out.data, setup_.lattice(slab),
                 geometry.field_radius() / setup_.pixel_size,
                 setup_.is_cone() ? setup_.pixel_size / geometry.source_axis : 0.0, setup_.rows);
}

}  // namespace voxelmill::tomo
