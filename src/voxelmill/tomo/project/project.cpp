#include "voxelmill/tomo/project/project.hpp"

#include <numeric>

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/project/projector.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"

namespace voxelmill {
namespace {

using tomo::Projector;
using tomo::ScanGrid;
using tomo::Slab;

class Projection : public Step {
 public:
  Projection(const StagePtr& image, const ScanGrid& scan_grid)
      : Step("project", cast(image, DType::kF32), scan_grid.sinogram_layout(image->layout())), scan_grid_(scan_grid) {}

 private:
  static std::vector<int> views_in(const Box& box) {
    std::vector<int> views(box.size[0]);
    std::iota(views.begin(), views.end(), static_cast<int>(box.start[0]));
    return views;
  }

  Slab slab_of(const Box& box) const {
    return scan_grid_.is_stack ? scan_grid_.slab_of_rows(box.start[1], box.size[1], views_in(box)) : scan_grid_.whole();
  }

  Box widen(const Box& box) const override { return tomo::with_whole_rows(box, layout()); }

  Box input_box(const Box& box) const override {
    Box slices = Box::whole(input()->layout().shape);
    const Slab slab = slab_of(box);
    if (scan_grid_.is_stack) slices.set_range(0, slab.first_slice, slab.first_slice + slab.slices, scan_grid_.slices);
    return slices;
  }

  Cost own_cost(const Box& box) const override {
    const Slab slab = slab_of(box);
    const int64_t pixels = round_up(slab.slices, scan_grid_.slices < 3 ? 1 : 4) * scan_grid_.height * scan_grid_.width;
    const double share = static_cast<double>(box.size[0]) / scan_grid_.geometry.views();
    return {8 * pixels + 4 * (box.size[0] + 1) * round_up(slab.rows, 4) * scan_grid_.geometry.bins,
            share * scan_grid_.pass_seconds(slab.rows) + 2e-9 * static_cast<double>(pixels)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Slab slab = slab_of(out.box);
    if (slab.slices == 0) return queue.zero(out.data);
    const std::vector<int> views = views_in(out.box);
    const Projector projector(queue, scan_grid_, slab, views);
    const Array sinogram = projector.new_sinogram();
    projector.project(projector.pack_image(in.data), projector.all(), sinogram);
    projector.unpack_sinogram(sinogram, out.data, views.front());
  }

  ScanGrid scan_grid_;
};

class Backprojection : public tomo::Reconstruction {
 public:
  Backprojection(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask)
      : Reconstruction("backproject", sinogram, scan_grid, mask) {}

 private:
  Cost slab_cost(const Slab& slab) const override {
    return {image_bytes(slab) + sinogram_bytes(slab), scan_grid().pass_seconds(slab.slices)};
  }

  void reconstruct(Queue& queue, const Slab& slab, const Array& sinogram, const Array& volume) const override {
    const Projector projector(queue, scan_grid(), slab, scan_grid().all_views());
    const Array image = projector.new_image();
    projector.backproject(projector.pack_sinogram(sinogram), projector.all(), image);
    projector.unpack_image(image, volume);
  }
};

}  // namespace

void ProjectOptions::describe(OptionList& list) {
  list.add("pixel_size", pixel_size, "The side of a pixel, in the geometry's unit").above(0);
}

StagePtr project(const StagePtr& image, const Geometry& geometry, const ProjectOptions& options) {
  return std::make_shared<Projection>(image, ScanGrid::of_volume(image->layout(), geometry, options.pixel_size));
}

Image project(const Image& image, const Geometry& geometry, const ProjectOptions& options, const Execution& execution) {
  return evaluate(project(stage_of(image), geometry, options), execution);
}

StagePtr backproject(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid) {
  return std::make_shared<Backprojection>(sinogram, ScanGrid::of_sinogram(sinogram->layout(), geometry, grid),
                                          grid.mask);
}

Image backproject(const Image& sinogram, const Geometry& geometry, const GridOptions& grid,
                  const Execution& execution) {
  return evaluate(backproject(stage_of(sinogram), geometry, grid), execution);
}

}  // namespace voxelmill
