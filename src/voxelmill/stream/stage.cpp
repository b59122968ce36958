#include "voxelmill/stream/stage.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"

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

Stage::Stage(Layout layout) : layout_(std::move(layout)) {
  std::erase_if(layout_.voxel_size_um, [&](const auto& entry) { return layout_.axis(entry.first) < 0; });
  layout_.check();
}

Array Stage::fetch(Queue& queue, const Box& box) const {
  Array out = queue.empty(layout_.dtype, box.size);
  if (box.count() > 0) compute(queue, box, out);
  return out;
}

StagePtr stage_of(Image image) {
  require(static_cast<bool>(image.data), "the image has no data");
  return std::make_shared<ArrayStage>(std::move(image));
}

Cost Source::cost(const Box& box) const { return cost_of_reading(layout(), box, 1e-6); }

void Source::compute(Queue& queue, const Box& box, const Array& out) const {
  const Array staged = queue.on_cpu() ? out : queue.staging(layout().dtype, box.size);
  {
    const TimedStage timed(queue, "read");
    read(box, staged);
  }
  if (queue.on_cpu()) return;
  const TimedStage timed(queue, "upload");
  queue.copy(staged, out);
}

}  // namespace voxelmill
