#include "voxelmill/features/frame.hpp"

#include <algorithm>

#include "voxelmill/color/gray.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {

StagePtr without_color(StagePtr input) {
  const int axis = input->layout().axis('S');
  if (axis < 0) return input;
  const int64_t samples = input->layout().shape[axis];
  require(samples > 0, "the image has no colour samples");
  return samples == 3 || samples == 4 ? gray(std::move(input), {}) : without_axis(std::move(input), axis);
}

StagePtr single_frame(const LazyImage& image, std::string_view argument) {
  StagePtr stage = without_color(stage_of_lazy(image));
  require(stage->layout().ndim() == 2,
          "{} has shape {}; it must be one frame of rows and columns (for colour, set color or name the axis S)",
          argument, to_text(stage_of_lazy(image)->layout().shape));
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

Array returned_to(Device* holder, Queue& queue, const Array& result, const Execution& execution) {
  if (holder == nullptr) return queue.to_host(result);
  if (holder == &queue.device()) return result;
  return holder->queue(execution.stream).resident(queue.to_host(result));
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
