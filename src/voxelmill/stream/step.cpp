#include "voxelmill/stream/step.hpp"

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {

Step::Step(std::string name, StagePtr input, Layout output)
    : Stage(std::move(output)), name_(std::move(name)), input_(std::move(input)) {}

Cost Step::cost(const Box& box) const {
  const Box wide = widen(box);
  const Cost upstream = input_->cost(input_box(wide)), own = own_cost(wide);
  const int64_t elements = wide.count() + (wide == box ? 0 : box.count());
  return {upstream.bytes + own.bytes + elements * size_of(layout().dtype), upstream.core_seconds + own.core_seconds};
}

void Step::prepare(Queue& queue, const Execution& execution) {
  input_->prepare(queue, execution);
  if (prepared_for_ == &queue.device()) return;
  set_up(queue, execution);
  prepared_for_ = &queue.device();
}

void Step::compute_widened(Queue& queue, const Tile& out) const {
  Tile in{input_box(out.box), {}};
  in.data = in.box.count() > 0 ? input_->fetch(queue, in.box) : queue.empty(input_->layout().dtype, in.box.size);
  check_cancelled();
  const TimedStage timed(queue, name_);
  run(queue, in, out);
}

void Step::compute(Queue& queue, const Box& box, const Array& out) const {
  const Box wide = widen(box);
  if (wide == box) return compute_widened(queue, {box, out});
  const Tile all{wide, queue.empty(layout().dtype, wide.size)};
  compute_widened(queue, all);
  queue.copy(all.data.view(box.within(wide)), out);
}

Array Step::fetch(Queue& queue, const Box& box) const {
  if (box.count() == 0) return queue.empty(layout().dtype, box.size);
  const Box wide = widen(box);
  const Tile all{wide, queue.empty(layout().dtype, wide.size)};
  compute_widened(queue, all);
  return queue.resident(all.data.view(box.within(wide)));
}

}  // namespace voxelmill
