#include "voxelmill/align/pair/point_fit.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "voxelmill/align/pair/normal_equations.hpp"

namespace voxelmill {
namespace {

constexpr int kMostSamples = 2000;

double squared_error(const Matrix& matrix, const PointPair& pair) {
  const Point moved = matrix(pair.from);
  return (moved.x - pair.to.x) * (moved.x - pair.to.x) + (moved.y - pair.to.y) * (moved.y - pair.to.y);
}

NormalEquations equations_of(Model model, const Extent& extent, const std::vector<PointPair>& pairs) {
  NormalEquations equations{.size = parameter_count(model)};
  for (const PointPair& pair : pairs) {
    const Point p = extent.to_unit(pair.from), q = extent.to_unit(pair.to);
    const auto basis = motion_basis(p, q);
    NormalEquations::Vector along_x{}, along_y{};
    for (int i = 0; i < equations.size; ++i) {
      along_x[i] = basis[i].x;
      along_y[i] = basis[i].y;
    }
    equations.add(along_x, q.x - p.x, pair.weight);
    equations.add(along_y, q.y - p.y, pair.weight);
  }
  return equations;
}

std::optional<Matrix> least_squares(Model model, const Extent& extent, const std::vector<PointPair>& pairs) {
  // The best rotation is that of the best similarity, which is linear.
  const Model linear = model == Model::kRigid ? Model::kSimilarity : model;
  const auto solution = equations_of(linear, extent, pairs).solve();
  if (!solution) return std::nullopt;
  Parameters parameters{};
  std::copy_n(solution->begin(), kMostParameters, parameters.begin());
  Matrix matrix = tidied(model, extent.from_unit * motion_matrix(linear, parameters) * extent.to_unit);
  if (model == Model::kRigid) {
    double dx = 0, dy = 0, total = 0;
    for (const PointPair& pair : pairs) {
      dx += pair.weight * (pair.to.x - matrix(pair.from).x);
      dy += pair.weight * (pair.to.y - matrix(pair.from).y);
      total += pair.weight;
    }
    matrix = Matrix::translation(dx / total, dy / total) * matrix;
  }
  return extent.is_plausible(matrix) ? std::optional(matrix) : std::nullopt;
}

class Consensus {
 public:
  Consensus(Model model, const Extent& extent, const std::vector<PointPair>& pairs, double tolerance_px)
      : model_(model), extent_(extent), pairs_(pairs), limit_(tolerance_px * tolerance_px) {}

  /// Keeps a transform, refitted to its inliers for as long as that helps, if it is the best so far.
  void consider(std::optional<Matrix> matrix) {
    for (int round = 0; matrix && round < 6; ++round) {
      double cost = 0;
      for (const PointPair& pair : pairs_) cost += std::fmin(squared_error(*matrix, pair), limit_);
      if (cost >= cost_) return;
      const bool settled = cost > 0.999 * cost_;
      cost_ = cost;
      best.matrix = *matrix;
      best.inliers.clear();
      std::copy_if(pairs_.begin(), pairs_.end(), std::back_inserter(best.inliers),
                   [&](const PointPair& pair) { return squared_error(*matrix, pair) < limit_; });
      matrix = settled && round > 0 ? std::nullopt : least_squares(model_, extent_, best.inliers);
    }
  }

  PointFit best;

 private:
  Model model_;
  const Extent& extent_;
  const std::vector<PointPair>& pairs_;
  double limit_;
  double cost_ = INFINITY;
};

}  // namespace

double residual_rms(const Matrix& matrix, const std::vector<PointPair>& pairs) {
  double sum = 0;
  for (const PointPair& pair : pairs) sum += squared_error(matrix, pair);
  return std::sqrt(sum / static_cast<double>(pairs.size()));
}

std::optional<PointFit> fit_robustly(Model model, const Extent& extent, const std::vector<PointPair>& pairs,
                                     double tolerance_px) {
  const size_t needed = (parameter_count(model) + 1) / 2;
  if (pairs.size() <= needed) return std::nullopt;
  Consensus consensus(model, extent, pairs, tolerance_px);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the answer must repeat
  std::vector<PointPair> sample(needed);
  for (int drawn = 0; drawn < kMostSamples; ++drawn) {
    for (PointPair& pair : sample) pair = pairs[random() % pairs.size()];
    consensus.consider(least_squares(model, extent, sample));
    const double share = static_cast<double>(consensus.best.inliers.size()) / static_cast<double>(pairs.size());
    if (drawn >= 15 && std::pow(1 - std::pow(share, needed), drawn) < 1e-4) break;
  }
  PointFit fit = std::move(consensus.best);
  if (fit.inliers.size() <= needed) return std::nullopt;
  fit.matrix = least_squares(model, extent, fit.inliers).value_or(fit.matrix);
  auto covariance = equations_of(model, extent, fit.inliers).inverse();
  if (!covariance) return std::nullopt;
  double variance = 0;
  for (const PointPair& pair : fit.inliers) variance += pair.weight * squared_error(fit.matrix, pair);
  variance /= static_cast<double>(2 * fit.inliers.size()) - parameter_count(model);
  fit.residual_px = residual_rms(fit.matrix, fit.inliers);
  fit.uncertainty_px = corner_uncertainty(model, extent, *covariance) * std::sqrt(variance) / extent.radius;
  return fit;
}

}  // namespace voxelmill
