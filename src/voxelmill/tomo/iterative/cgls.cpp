#include "voxelmill/tomo/iterative/cgls.hpp"

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/iterative/solver.hpp"

namespace voxelmill {
namespace {

void descend(int iterations, double pixel_size, const tomo::Operator& projector, const Array& misfit,
             const Array& image, tomo::Monitor& monitor) {
  const Array slope = projector.new_image(), direction = filled(projector, projector.new_image(), 0);
  const Array change = projector.new_sinogram();
  projector.project(image, projector.all(), change, {.data = misfit});
  assign(projector, misfit, change);
  // Slopes are scaled so that no square depends on the unit of length, which could take it out of float32's range.
  tomo::PixelRule scaled = tomo::kPlainSum;
  scaled.gain = static_cast<float>(1 / pixel_size);
  Array previous_square;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    projector.backproject(misfit, projector.all(), slope, scaled);
    const Array square = dot(projector, slope, slope);
    combine(projector, direction, {slope, 1 / pixel_size}, {direction}, iteration > 0 ? square : Array(),
            previous_square);
    previous_square = square;
    projector.project(direction, projector.all(), change);
    // The exact line search, which unlike the textbook's step cannot raise the misfit once rounding dominates.
    const Array gained = dot(projector, change, misfit), curvature = dot(projector, change, change);
    combine(projector, image, {image}, {direction}, gained, curvature);
    combine(projector, misfit, {misfit}, {change, -1}, gained, curvature);
    if (monitor.ends_after(misfit)) return;
  }
}

}  // namespace

void CglsOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("iterations", iterations, "Passes through all views").at_least(0);
  iteration.describe(list);
}

StagePtr cgls(const StagePtr& sinogram, const Geometry& geometry, const CglsOptions& options) {
  check_options(options);
  const auto scan_grid = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid);
  return solve(sinogram, scan_grid, options.grid.mask, options.iteration,
               {.name = "cgls",
                .order = scan_grid.all_views(),
                .iterations = options.iterations,
                .images = 2,
                .sinograms = 1,
                .solve = std::bind_front(descend, options.iterations, scan_grid.pixel_size)});
}

Image cgls(const Image& sinogram, const Geometry& geometry, const CglsOptions& options, const Execution& execution) {
  return evaluate(cgls(stage_of(sinogram), geometry, options), execution);
}

}  // namespace voxelmill
