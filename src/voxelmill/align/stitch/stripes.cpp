#include "voxelmill/align/stitch/stripes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace voxelmill::mosaic {
namespace {

/// A difference of this order leaves almost nothing of what a lens has blurred.
constexpr std::array kSixthDifference{1.0F, -6.0F, 15.0F, -20.0F, 15.0F, -6.0F, 1.0F};
/// The variance that it gives to white noise of variance 1.
constexpr double kDifferenceGain = 924;
constexpr int64_t kLeastLines = 12;
/// Stripes count if they are this many times what the pixels' own noise and grain leave in a line's mean.
constexpr double kLeastExcess = 4;
/// Stripes that two tiles share do more harm than the loss of as much of the scene.
constexpr double kHarmOfStripes = 4;

/// A row for each line, and a column for each place along it.
using Lines = Eigen::ArrayXXf;

Eigen::ArrayXf means_of_lines(const Lines& lines) {
  return lines.isFinite().select(lines, 0).rowwise().sum() / lines.isFinite().cast<float>().rowwise().sum();
}

/// Robust, since one straight edge of the scene shows in a few lines too.
double variance_of_middle(const Eigen::ArrayXf& values) {
  std::vector<float> sizes;
  for (const float value : values) {
    if (std::isfinite(value)) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return std::pow(*middle / 0.6745, 2);
}

/// The variance of the lines' offsets, or 0.
double stripe_variance(const Lines& lines) {
  const int64_t count = lines.rows() + 1 - std::ssize(kSixthDifference);
  Lines differences = Lines::Zero(count, lines.cols());
  for (int i = 0; i < std::ssize(kSixthDifference); ++i)
    differences += kSixthDifference[i] * lines.middleRows(i, count);
  const Eigen::ArrayXf means = means_of_lines(differences);
  const Eigen::ArrayXf scatters = means_of_lines((differences.colwise() - means).square());
  const double by_chance = scatters.isFinite().select(scatters, 0).mean() / static_cast<double>(lines.cols());
  const double found = variance_of_middle(means);
  return found > kLeastExcess * by_chance ? (found - by_chance) / kDifferenceGain : 0;
}

/// A profile less its Gaussian blur, and the sum of the weights that its values have in their own blur.
std::pair<Eigen::ArrayXf, double> finer_than(const Eigen::ArrayXf& profile, double sigma) {
  const auto reach = static_cast<int64_t>(std::ceil(3 * sigma));
  const Eigen::ArrayXf weights =
      (-0.5F * (Eigen::ArrayXf::LinSpaced(2 * reach + 1, -reach, reach) / sigma).square()).exp();
  Eigen::ArrayXf fine = Eigen::ArrayXf::Zero(profile.size());
  double own_weights = 0;
  for (int64_t i = 0; i < profile.size(); ++i) {
    if (!std::isfinite(profile[i])) continue;
    double sum = 0, weight = 0;
    for (int64_t j = std::max<int64_t>(i - reach, 0); j <= std::min(i + reach, profile.size() - 1); ++j) {
      if (!std::isfinite(profile[j])) continue;
      sum += static_cast<double>(weights[j - i + reach]) * profile[j];
      weight += weights[j - i + reach];
    }
    fine[i] = static_cast<float>(profile[i] - sum / weight);
    own_weights += 1 / weight;
  }
  return {fine, own_weights};
}

/// Empty if there are none. The blur is the one with the least error by Stein's estimate.
Eigen::ArrayXf offsets_of_lines(const Lines& lines) {
  if (lines.rows() < kLeastLines || lines.cols() < kLeastLines) return {};
  const double variance = kHarmOfStripes * stripe_variance(lines);
  if (variance == 0) return {};
  const Eigen::ArrayXf profile = means_of_lines(lines);
  Eigen::ArrayXf offsets;
  double least_error = 2 * variance * static_cast<double>(profile.isFinite().count());
  for (const double sigma : {0.7, 1.0, 1.5, 2.5, 4.0, 8.0, 16.0}) {
    const auto [fine, own_weights] = finer_than(profile, sigma);
    const double error = fine.square().sum() + 2 * variance * own_weights;
    if (error >= least_error) continue;
    least_error = error;
    offsets = fine;
  }
  return offsets;
}

}  // namespace

void remove_line_offsets(Patch& patch) {
  const int64_t depth = patch.size[0], height = patch.size[1], width = patch.size[2];
  const auto plane = [&](int64_t z) { return Eigen::Map<Lines>(&patch.values[patch.index(z, 0, 0)], width, height); };
  Lines mean = Lines::Zero(width, height);
  for (int64_t z = 0; z < depth; ++z) mean += plane(z) / static_cast<float>(depth);
  const Eigen::ArrayXf of_columns = offsets_of_lines(mean), of_rows = offsets_of_lines(mean.transpose());
  for (int64_t z = 0; z < depth; ++z) {
    if (of_columns.size() > 0) plane(z).colwise() -= of_columns;
    if (of_rows.size() > 0) plane(z).rowwise() -= of_rows.transpose();
  }
}

}  // namespace voxelmill::mosaic
