#include "voxelmill/tomo/iterative/solver.hpp"

#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"

namespace voxelmill::tomo {
namespace {

double squared_norm(const Projector& projector, const Array& vector) {
  const std::vector<float> squares = projector.queue().download<float>(dot(projector, vector, vector));
  return std::accumulate(squares.begin(), squares.end(), 0.0);
}

class Solver : public Reconstruction {
 public:
  Solver(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask, IterationOptions options, Method method)
      : Reconstruction(method.name, sinogram, scan_grid, mask),
        options_(std::move(options)),
        method_(std::move(method)) {
    const Array& initial = options_.initial.data;
    if (!initial) return;
    require(initial.shape() == layout().shape && !is_complex(initial.dtype()),
            "initial is {} {}; it must be real, with the result's shape {}", to_text(initial.shape()),
            name_of(initial.dtype()), to_text(layout().shape));
  }

 private:
  bool is_coupled() const override {
    return scan_grid().is_cone() || method_.is_coupled || options_.callback || options_.tolerance > 0;
  }

  Cost slab_cost(const Slab& slab) const override {
    // Beyond the method's own: the image, its transpose or its start, the data, and the partial sums of a norm.
    return {(method_.images + 3) * image_bytes(slab) + (method_.sinograms + 2) * sinogram_bytes(slab),
            2 * static_cast<double>(method_.iterations) * scan_grid().pass_seconds(slab.slices)};
  }

  Array first_image(const Projector& projector, const Slab& slab) const {
    const Array& initial = options_.initial.data;
    if (!initial) return projector.queue().zeros(DType::kF32, projector.image_shape());
    const Array part =
        scan_grid().is_stack ? initial.slice(0, slab.first_slice, slab.first_slice + slab.slices) : initial;
    return projector.pack_image(resident_as(projector.queue(), part, DType::kF32));
  }

  void reconstruct(Queue& queue, const Slab& slab, const Array& sinogram, const Array& volume) const override {
    const Projector projector(queue, scan_grid(), slab, method_.order);
    const Array data = projector.pack_sinogram(sinogram), image = first_image(projector, slab);
    Monitor monitor(projector, data, options_);
    method_.solve(projector, data, image, monitor);
    projector.unpack_image(image, volume);
    if (options_.log) options_.log->record(slab.first_slice, monitor.squares());
  }

  IterationOptions options_;
  Method method_;
};

}  // namespace

Monitor::Monitor(const Projector& projector, const Array& data, const IterationOptions& options)
    : projector_(projector), options_(options) {
  if (options.callback || options.log || options.tolerance > 0) squares_.push_back(squared_norm(projector, data));
}

bool Monitor::ends_after(const Array& misfit) {
  // CUDA holds the host back when its queue is full. OpenCL may not, and a stop request would then come too late.
  if (!projector_.queue().on_cuda()) projector_.queue().synchronize();
  check_cancelled();
  if (!is_watched()) return false;
  squares_.push_back(squared_norm(projector_, misfit));
  const double residual = relative_residual(squares_.back(), squares_.front());
  const bool asked = options_.callback && options_.callback(static_cast<int>(squares_.size()) - 1, residual);
  return asked || (options_.tolerance > 0 && residual <= options_.tolerance);
}

StagePtr solve(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask, const IterationOptions& options,
               Method method) {
  return std::make_shared<Solver>(sinogram, scan_grid, mask, options, std::move(method));
}

}  // namespace voxelmill::tomo
