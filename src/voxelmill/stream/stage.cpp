#include "voxelmill/stream/stage.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/kept_chunks.hpp"

namespace voxelmill {
namespace {

Cost cost_of_reading(const Layout& layout, const Box& box, double seconds_per_run) {
  int axis = box.ndim() - 1;
  while (axis > 0 && box.size[axis] == layout.shape[axis]) --axis;
  double runs = 1;
  while (--axis >= 0) runs *= static_cast<double>(box.size[axis]);
  const int64_t bytes = box.count() * size_of(layout.dtype);
  // Once on the host and once on the device.
  return {2 * bytes, 1e-10 * static_cast<double>(bytes) + seconds_per_run * runs};
}

class ArrayStage : public Stage {
 public:
  explicit ArrayStage(Image image) : Stage(image.layout()), array_(std::move(image.data)) {}

  Cost cost(const Box& box) const override {
    Cost cost = cost_of_reading(layout(), box, 2e-8);
    cost.bytes /= 2;
    return cost;
  }
  Device* holder() const override { return array_.device(); }
  bool reads(const Array& array) const override { return array_.overlaps(array); }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const TimedStage timed(queue, queue.holds(array_) ? "copy" : "upload");
    queue.copy(array_.view(box), out);
  }

  Array fetch(Queue& queue, const Box& box) const override {
    Array view = array_.view(box);
    return queue.holds(view) && view.contiguous() ? view : Stage::fetch(queue, box);
  }

 private:
  Array array_;
};

}  // namespace

Stage::Stage(Layout layout, std::vector<StagePtr> inputs) : layout_(std::move(layout)), inputs_(std::move(inputs)) {
  layout_.drop_absent_axes();
  layout_.check();
}

Cost Stage::cost(const Box& box) const {
  Cost total;
  for (const Need& need : needs(box)) {
    const Cost one = need.input->cost(need.box);
    total = {total.bytes + one.bytes, total.core_seconds + one.core_seconds};
  }
  return total;
}

bool Stage::reads(const Array& array) const {
  return std::ranges::any_of(inputs_, [&](const StagePtr& input) { return input->reads(array); });
}

bool Stage::reads_storage() const { return std::ranges::any_of(inputs_, &Stage::reads_storage); }

void Stage::prepare(Queue& queue, const Execution& execution) {
  for (const StagePtr& input : inputs_) input->prepare(queue, execution);
}

Box needed_of(const Stage& source, const Stage& stage, const Box& box) {
  if (&stage == &source) return box;
  Box all = Box::whole(Shape(source.layout().ndim(), 0));
  if (box.count() == 0) return all;
  for (const Need& need : stage.needs(box)) all = all.joined(needed_of(source, *need.input, need.box));
  return all;
}

Array Stage::fetch(Queue& queue, const Box& box) const {
  Array out = queue.empty(layout_.dtype, box.size);
  if (box.count() > 0) compute(queue, box, out);
  return out;
}

std::shared_ptr<KeptChunks> Stage::kept() const {
  const std::lock_guard lock(kept_mutex_);
  return kept_.lock();
}

void Stage::keep_in(const std::shared_ptr<KeptChunks>& chunks) const {
  const std::lock_guard lock(kept_mutex_);
  kept_ = chunks;
}

StagePtr stage_of(Image image) {
  require(static_cast<bool>(image.data), "the image has no data");
  return std::make_shared<ArrayStage>(std::move(image));
}

StagePtr stage_of_lazy(const LazyImage& image) { return image.stage ? image.stage : stage_of(image.image); }

Cost Source::cost(const Box& box) const {
  Cost cost = cost_of_reading(layout(), box, 1e-6);
  const Shape piece = chunk();
  if (piece.empty() || box.count() == 0) return cost;
  const int64_t chunks = box.cells(piece).count(), chunk_bytes = element_count(piece) * size_of(layout().dtype);
  // Each thread holds a chunk as stored, and as decoded.
  cost.bytes += 2 * chunk_bytes * std::min<int64_t>(chunks, thread_count());
  const int64_t decoded_bytes = kept() ? box.count() * size_of(layout().dtype) : chunks * chunk_bytes;
  cost.core_seconds += (kept() ? 0 : 1e-5 * static_cast<double>(chunks)) + 1e-9 * static_cast<double>(decoded_bytes);
  return cost;
}

void Source::compute(Queue& queue, const Box& box, const Array& out) const {
  const std::shared_ptr<KeptChunks> chunks = kept();
  chunks ? chunks->read(queue, box, out) : compute_afresh(queue, box, out);
}

void Source::compute_afresh(Queue& queue, const Box& box, const Array& out) const {
  const Array staged = queue.on_cpu() ? out : queue.staging(layout().dtype, box.size);
  {
    const TimedStage timed(queue, "read");
    read(box, staged);
  }
  if (queue.on_cpu()) return;
  const TimedStage timed(queue, "upload");
  queue.copy(staged, out);
}

void Sink::write_in_turn(const Box& box, const Array& tile, const Turn& turn) {
  ordered() ? turn([&] { write(box, tile); }) : write(box, tile);
}

}  // namespace voxelmill
