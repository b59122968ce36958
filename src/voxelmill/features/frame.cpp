#include "voxelmill/features/frame.hpp"

#include <algorithm>

#include "voxelmill/color/gray.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout without_axis(Layout layout, int axis) {
  layout.shape.erase(layout.shape.begin() + axis);
  layout.axes.erase(axis, 1);
  return layout;
}

class FirstSample : public Step {
 public:
  FirstSample(const StagePtr& input, int axis)
      : Step("select", input, without_axis(input->layout(), axis)), axis_(axis) {}

 private:
  Box input_box(const Box& box) const override {
    Box source = box;
    source.start.insert(source.start.begin() + axis_, 0);
    source.size.insert(source.size.begin() + axis_, 1);
    return source;
  }
  Cost own_cost(const Box&) const override { return {}; }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    queue.copy(in.data.reshape(out.box.size), out.data);
  }

  int axis_;
};

}  // namespace

StagePtr without_color(StagePtr input) {
  const int axis = input->layout().axis('S');
  if (axis < 0) return input;
  const int64_t samples = input->layout().shape[axis];
  require(samples > 0, "the image has no colour samples");
  return samples == 3 || samples == 4 ? gray(std::move(input), {}) : std::make_shared<FirstSample>(input, axis);
}

StagePtr single_frame(const Image& image, std::string_view argument) {
  StagePtr stage = without_color(stage_of(image));
  require(stage->layout().ndim() == 2,
          "{} has shape {}; it must be one frame of rows and columns (for colour, set color or name the axis S)",
          argument, to_text(image.data.shape()));
  const std::vector<int> order = spatial_axes(stage->layout(), 2, argument);
  return to_native(transpose(std::move(stage), order), argument);
}

Queue& queue_for_frames(const Stage& frame, double seconds_per_pixel, const Execution& execution) {
  const JobSize size{seconds_per_pixel * static_cast<double>(element_count(frame.layout().shape)),
                     frame.layout().bytes(), frame.origin().holder()};
  Execution chosen = execution;
  chosen.device = choose_device(execution.device, size).device.info().id;
  return place(frame, chosen).queue;
}

Array fetch_frame(Queue& queue, Stage& frame, const Execution& execution) {
  frame.prepare(queue, nested(execution, queue));
  return frame.fetch(queue, Box::whole(frame.layout().shape));
}

Array returned_to(const Array& input, Queue& queue, const Array& result, const Execution& execution) {
  if (input.on_host()) return queue.to_host(result);
  if (queue.holds(input)) return result;
  return input.device()->queue(execution.stream).resident(queue.to_host(result));
}

Array frame_mask(Queue& queue, const Array& mask, const Shape& shape) {
  if (!mask) return mask;
  require(mask.shape() == shape, "mask has shape {}; it must have the frame's, {}", to_text(mask.shape()),
          to_text(shape));
  if (mask.dtype() == DType::kU8) return queue.resident(mask);
  // A cast would round 0.4 and -1 to 0.
  const std::vector<float> values = queue.download<float>(resident_as(queue, mask, DType::kF32));
  std::vector<uint8_t> flags(values.size());
  std::transform(values.begin(), values.end(), flags.begin(), [](float value) { return value > 0 || value < 0; });
  return queue.upload(flags).reshape(shape);
}

}  // namespace voxelmill
