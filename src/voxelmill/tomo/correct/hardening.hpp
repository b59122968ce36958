#pragma once
// Beam hardening, which leaves long paths with too little attenuation.

#include <cmath>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill::tomo {

/// Turns an attenuation p into coefficients[0] · p + coefficients[1] · p² + …, and goes on straight past `longest`.
struct Hardening {
  static constexpr size_t kMostCoefficients = 6;

  std::vector<double> coefficients;
  double longest = HUGE_VAL;
};

/// Of float32 attenuation. Without coefficients it stays as it is.
StagePtr unhardened(const StagePtr& attenuation, const Hardening& hardening);

/// For a sample of one material: the cubic under which it is most even and the air about it emptiest (Kachelrieß,
/// Sourbelle and Kalender, Med. Phys. 33, 2006). Its first coefficient is 1. `powers` are the same slices, as float32
/// (z, y, x) on the host, reconstructed from p, p² and p³. `radius` is that of the field of view in pixels, and no p
/// is above `longest`. Throws if the slices show no such sample.
Hardening fitted_hardening(const std::vector<Array>& powers, double radius, double longest);

}  // namespace voxelmill::tomo
