#pragma once

#include <optional>

#include "voxelmill/align/stitch/patch.hpp"

namespace voxelmill::mosaic {

struct Shift {
  /// second(p) = first(p + offset).
  Vector offset;
  /// The inverse of its covariance. It is 0 along a direction of which the patches tell nothing.
  Square information;
};

/// Fits the phase of the cross spectrum of patches of equal size, from a `guess` that is within about `doubt` pixels.
/// Each band of frequencies counts by its coherence, as Hannan and Thomson weight it, which is best for any noise and
/// blur. Nothing is interpolated, so noise does not pull the result towards whole or half pixels.
/// None if the fit runs away.
std::optional<Shift> fit_shift(const Layers& first, const Layers& second, const Vector& guess, const Vector& doubt);

}  // namespace voxelmill::mosaic
