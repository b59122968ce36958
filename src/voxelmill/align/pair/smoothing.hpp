#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// The Gaussian blur, in pixels, under which two frames as noisy as this float32 one align most precisely.
///
/// With a signal spectrum S, white noise N and H = exp(-k²σ²), the variance of a shift is proportional to
/// Σ k² H² (2 S N + N²) / (Σ k² H S)². S and N are measured on a few patches. The least blur is 0.7, against aliasing.
double best_smoothing(Queue& queue, const Array& frame);

}  // namespace voxelmill
