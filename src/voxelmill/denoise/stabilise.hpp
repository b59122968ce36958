#pragma once
// Making noise equally strong at every brightness, for any filter. Arrays are float32, and the noise is not silent.

#include "voxelmill/denoise/noise_model.hpp"
#include "voxelmill/device/pointwise.hpp"

namespace voxelmill {

struct Stabilising : Pointwise {
  static constexpr const char* kFile = "denoise/stabilise";
#include "voxelmill/denoise/stabilise.kernel"
};

Stabilising::Stabiliser stabiliser_for(const NoiseModel& noise);

/// The values with noise of variance 1. Those that are no measurement stay as they are.
Array stabilised(Queue& queue, const Array& in, const NoiseModel& noise);
/// Turns a smoothed version of stabilised(in) back in place, without bias.
void undo_stabilising(Queue& queue, const Array& in, const Array& smoothed, const NoiseModel& noise);

}  // namespace voxelmill
