#pragma once

#include <array>
#include <functional>
#include <optional>

#include "voxelmill/align/pair/model.hpp"

namespace voxelmill {

/// A small symmetric system: a model's parameters, then up to two more unknowns.
struct NormalEquations {
  static constexpr int kMost = kMostParameters + 2;
  using Vector = std::array<double, kMost>;
  using Square = std::array<Vector, kMost>;

  /// None unless the left side is positive definite, and far enough from singular to be trusted.
  std::optional<Square> inverse() const;
  std::optional<Vector> solve() const;
  /// Adds one observation, row · x = value.
  void add(const Vector& row, double value, double weight);

  int size = 0;
  Square left{};
  Vector right{};
};

/// The root mean square error at a frame's corners, in pixels, given the covariance of parameters in its unit
/// coordinates.
double corner_uncertainty(Model model, const Extent& extent, const NormalEquations::Square& covariance);

/// How much of a deliberate error one step of a fit takes back, along the direction in which that is least: 1 if the
/// fit's slope is true, 0 if a direction is open. Errors are `deviations` standard errors long. `step_at` gives the
/// step from a transform that is off by those `count` parameters.
double least_response(int count, const NormalEquations::Square& covariance, double deviations,
                      const std::function<std::optional<Parameters>(const Parameters&)>& step_at);

}  // namespace voxelmill
