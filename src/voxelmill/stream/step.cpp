#include "voxelmill/stream/step.hpp"

#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/kept_chunks.hpp"

namespace voxelmill {
namespace {

Layout of_new_values(Layout layout, const std::string& step) {
  if (layout.invalid_value && !(std::isnan(*layout.invalid_value) && !is_integer(layout.dtype)))
    layout.invalid_value.reset();
  layout.value_unit.clear();
  layout.value_range.clear();
  if (layout.scan) layout.scan->lose_references("they cannot follow the frames through the step " + step);
  return layout;
}

}  // namespace

MultiStep::MultiStep(std::string name, std::vector<StagePtr> inputs, Layout output)
    : Stage(of_new_values(std::move(output), name), std::move(inputs)), name_(std::move(name)) {}

std::vector<Need> MultiStep::needs(const Box& box) const {
  const Box wide = widen(box);
  std::vector<Need> all;
  all.reserve(inputs().size());
  for (size_t i = 0; i < inputs().size(); ++i) all.push_back({inputs()[i].get(), box_of_input(i, wide)});
  return all;
}

Cost MultiStep::cost(const Box& box) const {
  if (const std::shared_ptr<KeptChunks> chunks = kept()) return chunks->cost(box);
  const Box wide = widen(box);
  const Cost upstream = Stage::cost(box), own = own_cost(wide);
  const int64_t elements = wide.count() + (wide == box ? 0 : box.count());
  return {upstream.bytes + own.bytes + elements * size_of(layout().dtype), upstream.core_seconds + own.core_seconds};
}

void MultiStep::prepare(Queue& queue, const Execution& execution) {
  Stage::prepare(queue, execution);
  if (prepared_for_ == &queue.device()) return;
  set_up(queue, execution);
  prepared_for_ = &queue.device();
}

void MultiStep::compute_widened(Queue& queue, const Tile& out) const {
  std::vector<Tile> in(inputs().size());
  for (size_t i = 0; i < in.size(); ++i) {
    const Stage& input = *inputs()[i];
    const Box& box = in[i].box = box_of_input(i, out.box);
    in[i].data = box.count() > 0 ? input.fetch(queue, box) : queue.empty(input.layout().dtype, box.size);
  }
  check_cancelled();
  const TimedStage timed(queue, name_);
  run_on(queue, in, out);
}

void MultiStep::compute(Queue& queue, const Box& box, const Array& out) const {
  const std::shared_ptr<KeptChunks> chunks = kept();
  chunks ? chunks->read(queue, box, out) : compute_afresh(queue, box, out);
}

void MultiStep::compute_afresh(Queue& queue, const Box& box, const Array& out) const {
  const Box wide = widen(box);
  if (wide == box) return compute_widened(queue, {box, out});
  const Tile all{wide, queue.empty(layout().dtype, wide.size)};
  compute_widened(queue, all);
  queue.copy(all.data.view(box.within(wide)), out);
}

Array MultiStep::fetch(Queue& queue, const Box& box) const {
  if (box.count() == 0 || kept()) return Stage::fetch(queue, box);
  const Box wide = widen(box);
  const Tile all{wide, queue.empty(layout().dtype, wide.size)};
  compute_widened(queue, all);
  return queue.resident(all.data.view(box.within(wide)));
}

}  // namespace voxelmill
