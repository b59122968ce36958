#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct SphereOptions {
  Shape grid;
  Shape to_grid;
  void describe(OptionList& list);
};

/// Cubic B-spline interpolation of samples on a sphere, from one regular grid to another.
///
/// A grid (nθ, nφ) has samples at θ = iπ / (nθ - 1) and φ = 2πj / nφ. The last axis holds the first pole, then the
/// nθ - 2 rings with φ fastest, then the last pole. The spline runs on over the poles, by f(2π - θ, φ) = f(θ, φ + π),
/// so the input's nφ must be even. Poles are copied. Real input gives float32, and complex64 gives complex64.
StagePtr resample_sphere(StagePtr input, const SphereOptions& options);

}  // namespace voxelmill
