#include "voxelmill/align/pair/refine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "voxelmill/align/pair/descent.hpp"
#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/transform/spline.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {
namespace {

/// Symmetric weights convolved with (1, 4, 1) / 6, which is the cubic B-spline at whole pixels.
std::vector<float> with_spline_blur(const std::vector<float>& weights) {
  const auto at = [&](int64_t k) { return std::abs(k) < std::ssize(weights) ? weights[std::abs(k)] : 0; };
  std::vector<float> wider(weights.size() + 1);
  for (int64_t k = 0; k < std::ssize(wider); ++k) wider[k] = (at(k - 1) + 4 * at(k) + at(k + 1)) / 6;
  return wider;
}

/// Two blurred levels, and the brightness that makes them alike.
class Comparison {
 public:
  Comparison(Queue& queue, const BlurredLevel& reference, BlurredLevel moving, Model model, const Extent& extent)
      : queue_(queue),
        reference_(reference),
        moving_(std::move(moving)),
        model_(model),
        extent_(extent),
        warped_(queue.empty(DType::kF32, {1, reference.pixels.shape(0), reference.pixels.shape(1)})),
        layout_(tile_layout_of(reference)) {}

  void warp(const Matrix& matrix) {
    check_cancelled();
    const Matrix to_moving = Matrix::translation(-kSplineMargin, -kSplineMargin) * moving_.to_frame.inverse();
    warp_coefficients(queue_, moving_.pixels.reshape({1, moving_.pixels.shape(0), -1}), warped_,
                      to_moving * matrix * reference_.to_frame, NAN);
  }

  std::vector<TileSums> sums() const {
    return sum_tiles(queue_, reference_.pixels, warped_[0], brightness, layout_.side);
  }
  TileFit measure() const { return {model_, extent_, layout_, sums()}; }
  const TileLayout& layout() const { return layout_; }

  /// Returns the last measurement, or none if a step fails.
  std::optional<TileFit> converge(Matrix& matrix, bool is_first, bool is_finest) {
    Descent descent(model_, extent_, reference_, is_first, is_finest);
    descent.matrix = matrix, descent.brightness = brightness;
    for (warp(matrix);;) {
      const TileFit fit = measure();
      const Descent::State state = descent.advance(fit);
      brightness = descent.brightness;
      const bool has_moved = std::exchange(matrix, descent.matrix) != descent.matrix;
      if (state != Descent::State::kGoing) return state == Descent::State::kDone ? std::optional(fit) : std::nullopt;
      if (has_moved) warp(matrix);
    }
  }

  double significance(const Matrix& matrix, const TileFit& fit) {
    Chance chance;
    for (int trial = 0; trial < Chance::kTrials; ++trial) {
      warp(Chance::wrong_transform(matrix, extent_, trial));
      chance.add(measure());
    }
    return chance.significance_of(fit, reference_.sigma);
  }

  /// Where the tiles cannot be believed, the transform is moved on purpose, to see how much of that a step takes back.
  double uncertainty_px(const Matrix& matrix, const TileFit& fit) {
    if (const std::optional<double> plain = plain_uncertainty_px(model_, extent_, layout_, fit)) return *plain;
    const auto covariance = fit.covariance();
    if (!covariance) return INFINITY;
    const double claimed = corner_uncertainty(model_, extent_, *covariance), spacing = reference_.to_frame[0];
    const double of_shift = fit.under(Model::kShift).uncertainty_px();
    const auto step_at = [&](const Parameters& motion) -> std::optional<Parameters> {
      warp(matrix * extent_.from_unit * motion_matrix(model_, motion) * extent_.to_unit);
      const auto step = measure().step(0);
      return step ? std::optional(step->motion) : std::nullopt;
    };
    const double deviations = std::max(0.1 * reference_.sigma * spacing / of_shift, 6.0);
    const double response = least_response(parameter_count(model_), *covariance, deviations, step_at);
    return response > 0.25 ? claimed / std::min(response, 1.0) : INFINITY;
  }

  Brightness brightness;

 private:
  Queue& queue_;
  const BlurredLevel& reference_;
  BlurredLevel moving_;
  Model model_;
  const Extent& extent_;
  Array warped_;
  TileLayout layout_;
};

/// By how many standard deviations the second set of tiles has the larger residual, over those that both cover.
double disadvantage(const std::vector<TileSums>& first, const std::vector<TileSums>& second, const TileLayout& layout) {
  const auto variance = [](const TileSums& t) { return std::max(0.0, (t.e_e - 1.0 * t.e * t.e / t.n) / t.n); };
  const double pixels = layout.side * layout.side;
  std::vector<std::pair<double, double>> both;
  double signal = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    if (std::min(first[i].n, second[i].n) < 0.7 * pixels) continue;
    both.emplace_back(variance(first[i]), variance(second[i]));
    signal += (first[i].s_s - 1.0 * first[i].s * first[i].s / first[i].n) / first[i].n;
  }
  if (both.size() < 4) return INFINITY;
  const auto count = static_cast<double>(both.size());
  const auto lesser = [](const auto& pair) { return std::min(pair.first, pair.second); };
  const double floor = 0.5 * quantile(both, 0.5, lesser) + 2e-3 * signal / count + 1e-30;
  double sum = 0;
  for (const auto& pair : both) sum += (pair.second - pair.first) / (lesser(pair) + floor);
  return sum / std::sqrt(count * std::min(2 * layout.noise_area() / pixels, 1.0) + std::pow(0.02 * count, 2));
}

}  // namespace

Refiner::Refiner(Queue& queue, Pyramid& reference, double sigma)
    : sigma_(sigma), extent_(reference.shape()[0], reference.shape()[1]) {
  while (finest_ < reference.last_level() && sigma >= std::ldexp(2.8, finest_)) ++finest_;
  for (int level = finest_; level <= std::max(finest_, reference.level_within(64)); ++level) {
    BlurredLevel own = blurred(queue, reference, level, true);
    if (own.pixels) levels_[level] = std::move(own);
  }
}

BlurredLevel Refiner::blurred(Queue& queue, Pyramid& pyramid, int level, bool is_reference) const {
  // Halving has blurred by about half a pixel already.
  const double wanted = std::ldexp(sigma_, -level), own = level > 0 ? 0.25 : 0;
  const double sigma = std::sqrt(std::max(wanted * wanted - own, level > 0 ? 0.7 : 0));
  const std::vector<float> gaussian = gaussian_weights(sigma, 3);
  const std::vector<float> weights = is_reference ? with_spline_blur(gaussian) : gaussian;
  const Array& pixels = pyramid.level(queue, level);
  // Where noise or coarseness limits precision anyway, the detail near the edge is worth more than the blur's bias.
  const int64_t margin = sigma_ > 1.5 ? 0 : level > 0 ? std::lround(sigma) : std::ssize(weights) - 1;
  const int64_t height = pixels.shape(-2), width = pixels.shape(-1);
  if (std::min(height, width) - 2 * margin < 8) return {};
  const Array whole = queue.empty(DType::kF32, pixels.shape());
  blur_frames(queue, pixels.reshape({-1, height, width}), whole.reshape({-1, height, width}), weights, weights);
  const auto shift = static_cast<double>(margin);
  return {queue.resident(whole.slice(-2, margin, height - margin).slice(-1, margin, width - margin)),
          Pyramid::to_frame(level) * Matrix::translation(shift, shift), std::sqrt(sigma * sigma + own + 1.0 / 3)};
}

std::optional<Refinement> Refiner::refine(Queue& queue, Pyramid& moving, Model model, const Matrix& start,
                                          int start_level, bool judge) const {
  std::optional<Refinement> best;
  Matrix matrix = start;
  Brightness brightness;
  double significance = 0, of_objects = 0;
  bool is_first = true;
  for (int level = std::max(start_level, finest_); level >= finest_; --level) {
    if (!levels_.contains(level) || level > moving.last_level()) continue;
    BlurredLevel own = blurred(queue, moving, level, false);
    if (!own.pixels) continue;
    Comparison comparison(queue, levels_.at(level), std::move(own), model, extent_);
    comparison.brightness = brightness;
    Matrix moved = matrix;
    const std::optional<TileFit> fit = comparison.converge(moved, is_first, level == finest_);
    if (!fit) continue;
    is_first = false;
    brightness = {comparison.brightness.gain, comparison.brightness.offset};
    const Refinement found{moved,
                           std::hypot(comparison.uncertainty_px(moved, *fit), kInterpolationErrorPx),
                           fit->residual_px(),
                           0,
                           model,
                           std::make_shared<TileFit>(*fit)};
    // Where fine detail differs, as between neighbouring sections, a finer level only adds error.
    if (best && found.uncertainty_px > 1.5 * best->uncertainty_px) break;
    best = found;
    matrix = moved;
    if (judge && significance < 30) significance = std::max(significance, comparison.significance(matrix, *fit));
    // A few objects fill too few tiles for that count. They convince if nearly all of their detail agrees.
    if (judge) of_objects = std::max(of_objects, kLeastSignificance + 60 * (fit->agreement_of_objects() - 0.7));
    best->tile_significance = significance;
    best->significance = std::max(significance, of_objects);
  }
  return best;
}

std::vector<double> Refiner::contest(Queue& queue, Pyramid& moving, const Matrix& matrix,
                                     const std::vector<Matrix>& rivals) const {
  BlurredLevel own = blurred(queue, moving, finest_, false);
  std::vector<double> worse(rivals.size(), 0);
  if (!levels_.contains(finest_) || !own.pixels) return worse;
  Comparison comparison(queue, levels_.at(finest_), std::move(own), Model::kShift, extent_);
  comparison.warp(matrix);
  const TileFit::Step alike = comparison.measure().brightness_step();
  comparison.brightness = {alike.gain, alike.offset};
  const std::vector<TileSums> held = comparison.sums();
  for (size_t i = 0; i < rivals.size(); ++i) {
    comparison.warp(rivals[i]);
    worse[i] = disadvantage(held, comparison.sums(), comparison.layout());
  }
  return worse;
}

}  // namespace voxelmill
