#include "voxelmill/tomo/iterative/solver.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/project/projector.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"
#include "voxelmill/tomo/project/streamed.hpp"

namespace voxelmill::tomo {
namespace {

double squared_norm(const Operator& projector, const Array& vector) {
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
    return scan_grid().crosses_slices() || method_.is_coupled || options_.callback || options_.tolerance > 0;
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
    monitor.conclude(slab);
  }

  IterationOptions options_;
  Method method_;
};

/// A cone or a vector beam is solved once, when the stage is prepared, and its regions are then copied out.
class VolumeSolver : public Stage {
 public:
  VolumeSolver(const StagePtr& whole, ScanGrid scan_grid, bool mask, IterationOptions options, Method method)
      : Stage(whole->layout(), whole->inputs()),
        whole_(whole),
        scan_grid_(std::move(scan_grid)),
        mask_(mask),
        options_(std::move(options)),
        method_(std::move(method)) {}

  std::vector<Need> needs(const Box&) const override { return whole_->needs(Box::whole(layout().shape)); }

  Cost cost(const Box& box) const override {
    if (!solution_) return {4 * box.count(), whole_->cost(Box::whole(layout().shape)).core_seconds};
    return {4 * box.count(), 1e-9 * static_cast<double>(box.count())};
  }

  void prepare(Queue& queue, const Execution& execution) override {
    if (solution_) return;
    whole_->prepare(queue, execution);
    const Box all = Box::whole(layout().shape);
    const bool fits = whole_->cost(all).bytes <= working_bytes(queue, execution);
    solution_ = fits ? whole_->fetch(queue, all) : solved_in_parts(queue, execution);
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    copy_stored(queue, solution_.view(box), out);
  }

 private:
  Array solved_in_parts(Queue& queue, const Execution& execution) const {
    const TimedStage timed(queue, method_.name);
    const StreamedProjector projector(queue, scan_grid_, method_.order, execution);
    const Array data = projector.new_sinogram(), image = projector.new_image();
    std::vector<int> places(method_.order.size());
    for (int place = 0; place < std::ssize(places); ++place) places[method_.order[place]] = place;
    fill_stored(inputs()[0], data.reshape(inputs()[0]->layout().shape), execution, places);
    if (options_.initial.data)
      fill_stored(cast(stage_of(options_.initial), DType::kF32), image.reshape(layout().shape), execution);
    Monitor monitor(projector, data, options_);
    method_.solve(projector, data, image, monitor);
    monitor.conclude(scan_grid_.whole());
    if (mask_) {
      Slab slab;
      projector.for_each_part({{image, Operand::kChanged}}, 0, [&](const std::vector<Array>& parts) {
        slab = {slab.first_slice + slab.slices, parts[0].shape(1)};
        mask_outside_field(queue, scan_grid_, slab, parts[0]);
      });
    }
    return image.reshape(layout().shape);
  }

  StagePtr whole_;
  ScanGrid scan_grid_;
  bool mask_;
  IterationOptions options_;
  Method method_;
  Array solution_;
};

}  // namespace

Monitor::Monitor(const Operator& projector, const Array& data, const IterationOptions& options)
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

void Monitor::conclude(const Slab& slab) const {
  // A pack's lanes may outnumber the slices.
  const int64_t count = std::min<int64_t>(std::ssize(weights_), slab.slices);
  if (options_.log) options_.log->record(slab.first_slice, squares_, {weights_.begin(), weights_.begin() + count});
}

StagePtr solve(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask, const IterationOptions& options,
               Method method) {
  if (scan_grid.is_vector())
    check_pitch(scan_grid.geometry, static_cast<double>(scan_grid.slices) * scan_grid.pixel_size, 0);
  StagePtr whole = std::make_shared<Solver>(sinogram, scan_grid, mask, options, method);
  if (!scan_grid.crosses_slices() || method.is_coupled) return whole;
  return std::make_shared<VolumeSolver>(whole, scan_grid, mask, options, std::move(method));
}

}  // namespace voxelmill::tomo
