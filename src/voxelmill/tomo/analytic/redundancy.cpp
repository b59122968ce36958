#include "voxelmill/tomo/analytic/redundancy.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

/// Rises smoothly from 0 to 1 as `distance` goes from 0 to `width`.
double rise(double distance, double width) {
  if (distance >= width) return 1;
  return distance <= 0 ? 0 : std::pow(std::sin(std::numbers::pi / 2 * distance / width), 2);
}

/// For a full turn, or none if the axis is so near the middle that halves will do.
std::vector<float> offset_weights(const Geometry& geometry) {
  const double left = -geometry.ray_offset(0), right = geometry.ray_offset(geometry.bins - 1);
  const double bin = 1 / geometry.bins_per_length(), overlap = std::min(left, right), excess = std::abs(right - left);
  if (excess < 2 * bin) return {};
  const double fade = std::min(overlap, std::max(excess, 32 * bin));
  std::vector<float> weights(geometry.bins);
  for (int b = 0; b < geometry.bins; ++b) {
    const double outwards = geometry.ray_offset(b) * (right > left ? 1 : -1);
    const double alone = outwards == 0 ? 0 : rise(std::abs(outwards) - (overlap - fade), fade);
    weights[b] = static_cast<float>(0.5 + std::copysign(alone, outwards) / 2);
  }
  return weights;
}

/// The ray at fan angle γ of the view at β is met again at β + π − 2γ, with fan angle −γ.
std::vector<float> parker_weights(const Geometry& geometry, const Coverage& coverage) {
  const double arc = radians(coverage.arc), spare = (arc - std::numbers::pi) / 2;
  std::vector<float> weights(coverage.positions.size() * geometry.bins);
  parallel_for(geometry.bins, 64, [&](int64_t first, int64_t end) {
    for (int64_t bin = first; bin < end; ++bin) {
      const double fan = geometry.fan_angle(static_cast<double>(bin));
      for (int64_t view = 0; view < geometry.views(); ++view) {
        const double position = radians(coverage.positions[view]);
        weights[view * geometry.bins + bin] =
            static_cast<float>(rise(position, 2 * (spare + fan)) * rise(arc - position, 2 * (spare - fan)));
      }
    }
  });
  return weights;
}

}  // namespace

Redundancy::Redundancy(const Geometry& geometry) {
  Coverage coverage = coverage_of_turn(geometry);
  if (coverage.closed) bins = offset_weights(geometry);
  if (bins.empty()) {
    const bool parallel = geometry.beam == Beam::kParallel;
    bins.assign(geometry.bins, coverage.closed && !parallel ? 0.5F : 1.0F);
    if (parallel) coverage = coverage_of(geometry.angles_deg, 180);
    if (!parallel && !coverage.closed) rays = parker_weights(geometry, coverage);
  }
  const double scale = std::max(1.0, 180 / coverage.arc);
  for (const double share : coverage.shares) views.push_back(static_cast<float>(radians(share) * scale));
}

}  // namespace voxelmill::tomo
