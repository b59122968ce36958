#include "voxelmill/denoise/stabilise.hpp"

namespace voxelmill {

Stabilising::Stabiliser stabiliser_for(const NoiseModel& noise) {
  const double gain = noise.gain, read = noise.read_noise * noise.read_noise, variance = read + 0.375 * gain * gain;
  // Beyond a million standard deviations, float32 has no digits left for the noise.
  const double limit = std::min(1e6 * std::sqrt(variance) + 2.5e11 * gain, 1e37);
  const double knee = gain > 0 ? std::max((std::max(0.375 * gain * gain, variance / 4) - variance) / gain, -limit) : 0;
  return {.gain = static_cast<float>(gain),
          .offset = static_cast<float>(noise.offset),
          .root = static_cast<float>(std::sqrt(variance)),
          .knee = static_cast<float>(knee),
          .knee_root = static_cast<float>(std::sqrt(variance + gain * knee)),
          .electrons = static_cast<float>(gain > 0 ? std::min(read / (gain * gain), 1e4) : 0),
          .limit = static_cast<float>(limit)};
}

Array stabilised(Queue& queue, const Array& in, const NoiseModel& noise) {
  Array out = queue.empty(DType::kF32, in.shape());
  FOR_EACH_POINT(queue, Stabilising, to_stable, {in.count()}, in, out, stabiliser_for(noise), in.count());
  return out;
}

void undo_stabilising(Queue& queue, const Array& in, const Array& smoothed, const NoiseModel& noise) {
  FOR_EACH_POINT(queue, Stabilising, from_stable, {in.count()}, in, smoothed, stabiliser_for(noise), in.count());
}

}  // namespace voxelmill
