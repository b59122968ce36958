#include "voxelmill/transform/spline.hpp"

#include <cmath>
#include <numbers>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/rearrange.hpp"

namespace voxelmill {

std::vector<float> spline_prefilter() {
  // The inverse of (1, 4, 1) / 6 is √3 · z^|k|, with the pole z = √3 - 2.
  std::vector<float> weights(14);
  for (size_t k = 0; k < weights.size(); ++k) {
    weights[k] = static_cast<float>(std::numbers::sqrt3 * std::pow(std::numbers::sqrt3 - 2, k));
  }
  return weights;
}

Array spline_coefficients(Queue& queue, const Array& frames) {
  constexpr int kEdge = kSplineMargin;
  const Array padded =
      queue.empty(frames.dtype(), {frames.shape(0), frames.shape(1) + 2 * kEdge, frames.shape(2) + 2 * kEdge});
  queue.copy(frames, padded.view({{0, kEdge, kEdge}, frames.shape()}));
  for (const int axis : {2, 1}) {
    const Array part = axis == 2 ? padded.slice(1, kEdge, kEdge + frames.shape(1)) : padded;
    for (const Array& side : {part, part.flip(axis)}) {
      for (int i = 0; i < kEdge; ++i) queue.copy(side.slice(axis, kEdge, kEdge + 1), side.slice(axis, i, i + 1));
    }
  }
  Array coefficients = queue.empty(DType::kF32, padded.shape());
  blur_frames(queue, padded, coefficients, spline_prefilter(), spline_prefilter());
  return coefficients;
}

Array volume_spline_coefficients(Queue& queue, const Array& volumes) {
  const Shape margin(3, kSplineMargin);
  const StagePtr padded = pad(stage_of(Image(volumes, "IZYX")), {margin, margin, PadMode::kEdge});
  const StagePtr filtered = separable_filter(padded, "spline", {3, spline_prefilter()}, DType::kF32);
  filtered->prepare(queue, {});
  return filtered->fetch(queue, Box::whole(filtered->layout().shape));
}

}  // namespace voxelmill
