#include "voxelmill/resample/mean_frame.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {

Array mean_frame(const StagePtr& frames) {
  const Shape& shape = frames->layout().shape;
  const Execution on_cpu{.device = "cpu"};
  const Job job(on_cpu);
  Queue& queue = prepared_queue(*frames, on_cpu);
  Array mean = Array::empty(DType::kF32, Shape(shape.begin() + 1, shape.end()));
  std::vector<double> sums(mean.count());
  Box box = Box::whole(shape);
  for (box.size[0] = 1; box.start[0] < shape[0]; ++box.start[0]) {
    check_cancelled();
    const Array frame = resident_as(queue, frames->fetch(queue, box), DType::kF32);
    std::transform(sums.begin(), sums.end(), frame.data<float>(), sums.begin(), std::plus());
  }
  std::transform(sums.begin(), sums.end(), mean.data<float>(),
                 [&](double sum) { return static_cast<float>(sum / static_cast<double>(shape[0])); });
  return mean;
}

}  // namespace voxelmill
