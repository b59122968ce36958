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
/// The places along the lines at which the noise is judged.
constexpr int64_t kCrossings = 12;

/// The rows of a patch, or its columns.
struct Lines {
  Eigen::ArrayXf means;
  /// A row for each line, and a column for each of a few places along it.
  Eigen::ArrayXXf crossings;
  int64_t length;
};

Eigen::ArrayXXf sixth_differences(const Eigen::ArrayXXf& values) {
  const int64_t count = values.rows() + 1 - std::ssize(kSixthDifference);
  Eigen::ArrayXXf differences = Eigen::ArrayXXf::Zero(count, values.cols());
  for (int i = 0; i < std::ssize(kSixthDifference); ++i)
    differences += kSixthDifference[i] * values.middleRows(i, count);
  return differences;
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
  const Eigen::ArrayXf means = sixth_differences(lines.means);
  const Eigen::ArrayXXf scatters = (sixth_differences(lines.crossings).colwise() - means).square();
  const double by_chance = scatters.isFinite().select(scatters, 0).mean() / static_cast<double>(lines.length);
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
  const double variance = kHarmOfStripes * stripe_variance(lines);
  if (variance == 0) return {};
  const Eigen::ArrayXf& profile = lines.means;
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

/// The columns and the rows of a plane that is indexed (x, y).
std::pair<Lines, Lines> lines_of(const Eigen::Ref<const Eigen::ArrayXXf>& plane) {
  const int64_t width = plane.rows(), height = plane.cols();
  Lines columns{Eigen::ArrayXf::Zero(width), Eigen::ArrayXXf(width, kCrossings), height};
  Lines rows{Eigen::ArrayXf(height), Eigen::ArrayXXf(height, kCrossings), width};
  Eigen::ArrayXf known = Eigen::ArrayXf::Zero(width), values(width), is_known(width);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      is_known[x] = std::isfinite(plane(x, y)) ? 1 : 0;
      values[x] = std::isfinite(plane(x, y)) ? plane(x, y) : 0;
    }
    columns.means += values;
    known += is_known;
    rows.means[y] = values.sum() / is_known.sum();
  }
  columns.means /= known;
  for (int64_t i = 0; i < kCrossings; ++i) {
    columns.crossings.col(i) = plane.col((2 * i + 1) * height / (2 * kCrossings));
    rows.crossings.col(i) = plane.row((2 * i + 1) * width / (2 * kCrossings));
  }
  return {columns, rows};
}

}  // namespace

void remove_line_offsets(Patch& patch) {
  const int64_t depth = patch.size[0], height = patch.size[1], width = patch.size[2];
  if (std::min(height, width) < kLeastLines) return;
  const auto plane = [&](int64_t z) {
    return Eigen::Map<Eigen::ArrayXXf>(&patch.values[patch.index(z, 0, 0)], width, height);
  };
  Eigen::ArrayXXf mean = Eigen::ArrayXXf::Zero(width, height);
  for (int64_t z = 0; z < depth; ++z) mean += plane(z) / static_cast<float>(depth);
  const auto [columns, rows] = lines_of(mean);
  const Eigen::ArrayXf of_columns = offsets_of_lines(columns), of_rows = offsets_of_lines(rows);
  for (int64_t z = 0; z < depth; ++z) {
    if (of_columns.size() > 0) plane(z).colwise() -= of_columns;
    if (of_rows.size() > 0) plane(z).rowwise() -= of_rows.transpose();
  }
}

}  // namespace voxelmill::mosaic
