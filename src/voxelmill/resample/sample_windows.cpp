#include "voxelmill/resample/sample_windows.hpp"

#include <algorithm>
#include <array>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {

std::vector<Array> sample_windows(Queue& queue, const Stage& image, int64_t depth) {
  constexpr int64_t kSide = 512;
  // As shares of the other axes, of y and of x.
  constexpr std::array<std::array<double, 3>, 5> kMiddles{
      {{0.5, 0.5, 0.5}, {0.1, 0.25, 0.25}, {0.3, 0.75, 0.75}, {0.7, 0.25, 0.75}, {0.9, 0.75, 0.25}}};
  const Shape& shape = image.layout().shape;
  const int ndim = image.layout().ndim();
  std::vector<Box> boxes;
  for (const auto& shares : kMiddles) {
    Box box = Box::whole(shape);
    for (int axis = 0; axis < ndim; ++axis) {
      box.size[axis] = std::min(shape[axis], axis >= ndim - 2 ? kSide : axis == ndim - 3 ? depth : 1);
      const auto middle = static_cast<int64_t>(shares[std::max(axis - ndim + 3, 0)] * static_cast<double>(shape[axis]));
      box.start[axis] = std::clamp<int64_t>(middle - box.size[axis] / 2, 0, shape[axis] - box.size[axis]);
    }
    if (box.count() == 0 || std::ranges::count(boxes, box) > 0) continue;
    boxes.push_back(box);
  }
  if (boxes.empty()) return {};
  // They come to the host together, with one wait.
  Shape all_shape = boxes[0].size;
  all_shape.insert(all_shape.begin(), std::ssize(boxes));
  const Array all = queue.empty(DType::kF32, all_shape);
  for (int64_t i = 0; i < all.shape(0); ++i)
    queue.copy(resident_as(queue, image.fetch(queue, boxes[i]), DType::kF32), all[i]);
  const Array on_host = queue.on_cpu() ? all : queue.staging(DType::kF32, all_shape);
  if (!queue.on_cpu()) queue.copy(all, on_host);
  std::vector<Array> windows;
  windows.reserve(boxes.size());
  for (int64_t i = 0; i < all.shape(0); ++i) windows.push_back(on_host[i].reshape({-1, all.shape(-2), all.shape(-1)}));
  return windows;
}

std::vector<Array> sample_windows(Stage& image, int64_t depth, const Execution& execution) {
  const Job job(execution);
  return sample_windows(prepared_queue(image, execution), image, depth);
}

}  // namespace voxelmill
