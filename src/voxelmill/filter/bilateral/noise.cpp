#include "voxelmill/filter/bilateral/noise.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kWindow = 512;

void add_responses(const std::vector<float>& pixels, int64_t height, int64_t width, int64_t samples,
                   std::vector<float>& responses) {
  const int64_t pitch = width * samples;
  const auto curvature = [&](int64_t i) { return pixels[i - samples] - 2 * pixels[i] + pixels[i + samples]; };
  for (int64_t y = 1; y + 1 < height; y += height > 64 ? 3 : 1) {
    for (int64_t i = y * pitch + samples; i < (y + 1) * pitch - samples; ++i) {
      const float above = curvature(i - pitch), own = curvature(i), below = curvature(i + pitch);
      const float response = std::abs(above - 2 * own + below);
      if (std::isfinite(response) && (above != 0 || own != 0 || below != 0)) responses.push_back(response);
    }
  }
}

}  // namespace

double estimate_noise(Queue& queue, const Stage& stage) {
  const Shape& shape = stage.layout().shape;
  const int y = stage.layout().ndim() - (stage.layout().axes.ends_with('S') ? 3 : 2);
  std::vector<float> responses;
  Box previous;
  for (int place = 0; place < 3; ++place) {
    Box box = Box::whole(shape);
    for (int axis = 0; axis < y + 2; ++axis) {
      const int64_t from = axis < y ? (shape[axis] - 1) * place / 2 : (shape[axis] - kWindow) / 2;
      box.set_range(axis, from, from + (axis < y ? 1 : kWindow), shape[axis]);
    }
    if (box == previous) continue;
    previous = box;
    const std::vector<float> pixels = queue.download<float>(resident_as(queue, stage.fetch(queue, box), DType::kF32));
    add_responses(pixels, box.size[y], box.size[y + 1], box.count() / (box.size[y] * box.size[y + 1]), responses);
  }
  if (responses.empty()) return 0;
  const auto middle = responses.begin() + std::ssize(responses) / 2;
  std::nth_element(responses.begin(), middle, responses.end());
  // The mask's norm is 6, and half of a normal distribution lies within 0.6745 sigma.
  return *middle / (6 * 0.6745);
}

}  // namespace voxelmill
