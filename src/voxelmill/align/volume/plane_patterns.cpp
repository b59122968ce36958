#include "voxelmill/align/volume/plane_patterns.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "voxelmill/align/elastic/aligned_scene.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {
namespace {

constexpr int kLeastPairsOfPlanes = 6;
constexpr int kMostDepthSteps = 10;
constexpr double kClearErrors = 3;
/// In planes of the rung: the error of interpolating between them, and the largest error that still says anything.
constexpr double kLeastDepthError = 0.02, kMostDepthError = 0.4;

using PlaneValues = Eigen::Map<const Eigen::ArrayXf>;

PlaneValues values_in_plane(const Array& volume, int64_t z) {
  const int64_t area = volume.shape(2) * volume.shape(3);
  return {volume.data<float>() + z * area, area};
}

/// Less the mean and with a length of 1, where `is_known` is 1; elsewhere 0.
Eigen::ArrayXf standardized(const PlaneValues& plane, const Eigen::ArrayXf& is_known) {
  Eigen::ArrayXf values = (is_known > 0).select(plane, 0);
  values -= values.sum() / is_known.sum() * is_known;
  return values / values.matrix().norm();
}

/// Of the correlation of two volumes' planes as one is moved along z, for each pair of neighbouring planes.
struct PatternSums {
  void add(const std::array<PlaneValues, 2>& reference, const std::array<PlaneValues, 2>& moving) {
    const Eigen::ArrayXf is_known = (reference[0] + reference[1] + moving[0] + moving[1]).isFinite().cast<float>();
    const Eigen::ArrayXf upper = standardized(reference[0], is_known), lower = standardized(reference[1], is_known);
    const Eigen::ArrayXf moved_upper = standardized(moving[0], is_known),
                         moved_lower = standardized(moving[1], is_known);
    const double level = ((upper * moved_upper).sum() + (lower * moved_lower).sum()) / 2;
    const double deeper = (upper * moved_lower).sum(), shallower = (lower * moved_upper).sum();
    // Planes that show nothing alike have no say.
    const double weight = (2 * level + deeper + shallower) / 4 * is_known.sum();
    if (!(weight > 0)) return;
    slopes.push_back(weight * (deeper - shallower) / 2);
    bends.push_back(weight * (2 * level - deeper - shallower));
  }

  std::vector<double> slopes, bends;
};

struct DepthStep {
  double planes = 0, error = INFINITY;
};

DepthStep step_to_peak(const elastic::Rung& rung, const Array& reference, const Array& aligned) {
  PatternSums sums;
  const int margin = rung.margin()[2];
  for (int64_t z = margin; z + 1 + margin < reference.shape(1); ++z) {
    sums.add({values_in_plane(reference, z), values_in_plane(reference, z + 1)},
             {values_in_plane(aligned, z), values_in_plane(aligned, z + 1)});
  }
  const auto count = std::ssize(sums.slopes);
  if (count < kLeastPairsOfPlanes) return {};
  const Eigen::Map<Eigen::ArrayXd> slopes(sums.slopes.data(), count), bends(sums.bends.data(), count);
  if (!(bends.sum() > 0)) return {std::copysign(1.0, slopes.sum())};
  const double planes = slopes.sum() / bends.sum();
  const double scatter = (slopes - planes * bends).square().sum() * static_cast<double>(count) / (count - 1.0);
  // The blur makes neighbouring pairs alike.
  const double alike = std::max(1.0, 2 * rung.sigma[2]);
  return {std::clamp(planes, -1.0, 1.0), std::hypot(std::sqrt(alike * scatter) / bends.sum(), kLeastDepthError)};
}

}  // namespace

std::optional<DepthCorrection> depth_by_patterns(const elastic::Rung& rung, const Array& reference, const Array& moving,
                                                 const Matrix4& matrix) {
  const elastic::Scene scene{moving, 3, rung.factor};
  double planes = 0;
  for (int steps = 0; steps < kMostDepthSteps; ++steps) {
    const Transform shifted{matrix * Matrix4::translation({0, 0, planes * rung.factor[2]})};
    const DepthStep step = step_to_peak(
        rung, reference, elastic::aligned_scene(open_device("cpu").queue(), scene, shifted, reference.shape()));
    planes += step.planes;
    if (std::abs(step.planes) > (steps == 0 ? kClearErrors : 0.5) * std::min(step.error, 0.1)) continue;
    if (step.error > kMostDepthError || std::abs(planes) < kClearErrors * step.error) break;
    return DepthCorrection{planes * rung.factor[2], step.error * rung.factor[2]};
  }
  return std::nullopt;
}

}  // namespace voxelmill
