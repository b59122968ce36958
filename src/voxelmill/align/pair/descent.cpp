#include "voxelmill/align/pair/descent.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace voxelmill {

TileLayout tile_layout_of(const BlurredLevel& reference) {
  const int64_t count = reference.pixels.count(),
                shortest = std::min(reference.pixels.shape(0), reference.pixels.shape(1));
  TileLayout layout{.side = 4, .to_frame = reference.to_frame, .sigma = reference.sigma};
  const auto tiles = [&] { return count / (layout.side * layout.side); };
  while (layout.side < shortest && tiles() > (layout.side < 16 ? 128 : layout.side < 32 ? 512 : 1100)) layout.side *= 2;
  layout.across = ceil_div(reference.pixels.shape(1) - 2, layout.side);
  return layout;
}

Descent::Descent(Model model, const Extent& extent, const BlurredLevel& reference, bool is_first, bool is_finest)
    : model_(model),
      extent_(&extent),
      spacing_(reference.to_frame[0]),
      reach_(2 * spacing_ * reference.sigma),
      tolerance_px_((is_finest ? 0.004 : 0.05) * spacing_),
      moved_(is_first ? reach_ : 0),
      needs_brightness_(is_first),
      may_weigh_noise_(is_finest) {}

void Descent::apply(const TileFit::Step& step) {
  brightness.gain *= step.gain;
  brightness.offset = brightness.offset * step.gain + step.offset;
}

Descent::State Descent::advance(const TileFit& fit) {
  constexpr int kMostSteps = 25;
  if (std::exchange(needs_brightness_, false)) {
    apply(fit.brightness_step());
    return State::kGoing;
  }
  ++steps_;
  std::optional<TileFit::Step> step = fit.step(moved_ > 0.25 * reach_ ? 1 : 0.15);
  if (!step) step = fit.step(1);
  if (!step) return State::kFailed;
  const auto change = [&] { return extent_->from_unit * motion_matrix(model_, step->motion) * extent_->to_unit; };
  moved_ = extent_->corner_distance(change(), {});
  for (double& value : step->motion) value *= std::min(1.0, reach_ / (moved_ + 1e-30));
  matrix = tidied(model_, matrix * change());
  apply(*step);
  if (!extent_->is_plausible(matrix)) return State::kFailed;
  // Shot noise shows only once the frames nearly agree. It is worth another step where noise limits the answer.
  if (moved_ < 0.25 * reach_ && std::exchange(may_weigh_noise_, false) && fit.uncertainty_px() > 0.01) {
    brightness = fit.with_noise_model(brightness);
    if (brightness.noise_slope > 0) return State::kGoing;
  }
  const bool is_done = moved_ < tolerance_px_ || steps_ >= kMostSteps ||
                       (steps_ > 1 && moved_ < 0.1 * spacing_ && moved_ < 0.15 * fit.uncertainty_px());
  return is_done ? State::kDone : State::kGoing;
}

Matrix Chance::wrong_transform(const Matrix& matrix, const Extent& extent, int trial) {
  const std::array<Point, kTrials> shares{{{0.11, 0.07}, {-0.08, 0.13}, {0.05, -0.17}}};
  const Point size = extent.corners[3];
  return matrix * Matrix::translation(shares[trial].x * size.x, shares[trial].y * size.y);
}

void Chance::add(const TileFit& wrong) {
  power_ += wrong.agreement_power() * wrong.tile_count();
  tiles_ += wrong.tile_count();
}

double Chance::significance_of(const TileFit& fit, double sigma) const {
  // Blurred noise correlates by chance at least this much, though a sparse scene may show less.
  const double least = 2 * sigma * sigma;
  return fit.agreement() / std::sqrt(fit.tile_count() * std::max(power_ / std::max(tiles_, 1.0), least));
}

std::optional<double> plain_uncertainty_px(Model model, const Extent& extent, const TileLayout& layout,
                                           const TileFit& fit) {
  const auto covariance = fit.covariance();
  if (!covariance) return INFINITY;
  const double claimed = corner_uncertainty(model, extent, *covariance);
  if (model == Model::kShift) return claimed;
  const double of_shift = fit.under(Model::kShift).uncertainty_px();
  if (claimed * layout.side * layout.to_frame[0] < of_shift * extent.radius) return claimed;
  return std::nullopt;
}

}  // namespace voxelmill
