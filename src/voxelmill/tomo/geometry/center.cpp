#include "voxelmill/tomo/geometry/center.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/opposite_views.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/seam.hpp"

namespace voxelmill {
namespace {

/// For each whole number s, how badly the slopes of the pairs fit a mirror at s / 2: 0 is perfectly, and 1 is by
/// chance.
std::vector<double> mismatches(const tomo::OppositeViews& opposite, double sigma) {
  // A few lines on the host are done before a GPU has compiled its kernels.
  Queue& queue = open_device("cpu").queue();
  const int64_t lines = 2 * std::ssize(opposite.pairs), bins = std::ssize(opposite.pairs[0].first);
  std::vector<float> values;
  for (const auto& [front, back] : opposite.pairs) {
    for (const tomo::Projection* line : {&front, &back}) values.insert(values.end(), line->begin(), line->end());
  }
  const Array blurred = queue.empty(DType::kF32, {1, lines, bins});
  blur_frames(queue, queue.upload(values).reshape(blurred.shape()), blurred, {1.0F}, gaussian_weights(sigma));
  values = queue.download<float>(blurred);

  const int64_t length = good_fft_size(2 * bins), frequencies = length / 2 + 1;
  std::vector<float> slopes(lines * length);
  std::vector<double> energy_before(bins + 1);
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t bin = 1; bin + 1 < bins; ++bin) {
      const float slope = slopes[line * length + bin] = values[line * bins + bin + 1] - values[line * bins + bin - 1];
      energy_before[bin + 1] += double{slope} * slope;
    }
  }
  std::partial_sum(energy_before.begin(), energy_before.end(), energy_before.begin());
  const double total = energy_before.back();
  std::vector<double> mismatch(2 * bins - 1, 1.0);
  if (total == 0) return mismatch;

  const Array spectra = queue.empty(DType::kC64, {lines, frequencies}),
              convolution = queue.empty(DType::kF32, {length});
  real_fft(queue, queue.upload(slopes).reshape({lines, length}), spectra, 1);
  const auto factors = queue.download<std::complex<float>>(spectra);
  std::vector<std::complex<float>> product(frequencies);
  for (int64_t line = 0; line < lines; line += 2) {
    for (int64_t k = 0; k < frequencies; ++k)
      product[k] += factors[line * frequencies + k] * factors[(line + 1) * frequencies + k];
  }
  inverse_real_fft(queue, queue.upload(product), convolution, 1);
  const std::vector<float> sums = queue.download<float>(convolution);
  for (int64_t s = 0; s < std::ssize(mismatch); ++s) {
    const double energy = energy_before[std::min(s + 1, bins)] - energy_before[std::max<int64_t>(s + 1 - bins, 0)];
    // A mirror negates slopes. The last term keeps an overlap of bare air from counting as a fit.
    mismatch[s] = 1 + 2 * sums[s] / (energy + 1e-3 * total);
  }
  return mismatch;
}

struct Fit {
  Center found;
  double mismatch = 1;
};

Fit best_fit(const tomo::OppositeViews& opposite, double sigma) {
  const std::vector<double> mismatch = mismatches(opposite, sigma);
  const int64_t last = std::ssize(mismatch) - 1, bins = last / 2 + 1;
  const int64_t edge =
      std::max<int64_t>(opposite.full_turn ? std::max(bins / 32, std::min<int64_t>(bins / 4, 12)) : bins / 4 - 2, 1);
  const int64_t best = std::min_element(mismatch.begin() + edge, mismatch.end() - edge) - mismatch.begin();
  const double least = std::max(mismatch[best], 0.0);
  const double before = mismatch[best - 1], after = mismatch[best + 1], curvature = before + after - 2 * mismatch[best];
  if (least >= 1 || before < mismatch[best] || after < mismatch[best] || curvature <= 0)
    return {{static_cast<double>(last) / 4, 0}};

  double rival = 1;
  for (int64_t s = edge; s <= last - edge; ++s) {
    if (s != best && mismatch[s] < mismatch[s - 1] && mismatch[s] <= mismatch[s + 1])
      rival = std::min(rival, mismatch[s]);
  }
  // The variance of a least-squares shift, from the misfit, the curvature and the number of independent samples.
  const auto overlap = static_cast<double>(std::min(best, last - best) + 1);
  const double samples = overlap * static_cast<double>(opposite.pairs.size()) / (4 * sigma);
  const double variance = least / (2 * curvature * samples);
  const double shift = static_cast<double>(best) + (before - after) / (2 * curvature);
  // With few samples, a fair fit may be chance.
  const double doubt = variance / 0.25 + 25 * least / samples;
  return {{shift / 2, std::max(1 - least / std::max(rival, 1e-9), 0.0) / (1 + doubt), mismatch}, least};
}

/// Blurs more until the slopes stand out of the noise, and of the sample's movement between views.
Center mirror_of(const std::function<tomo::OppositeViews(double sigma)>& opposite) {
  Fit best;
  for (const double sigma : {1.25, 2.0, 3.5, 6.0, 10.0, 16.0}) {
    const Fit fit = best_fit(opposite(sigma), sigma);
    if (sigma == 1.25 || fit.found.confidence > best.found.confidence) best = fit;
    if (best.mismatch < 0.1 && best.found.confidence > kDoubtfulCenter) break;
  }
  return best.found;
}

/// The mirror between opposite rays, and how well their fine slopes agree about it.
tomo::AxisFit fit_in_direction(tomo::Bands& bands, Geometry geometry) {
  tomo::AxisFit fit;
  // A fan's rays depend on the centre, but only weakly.
  for (int round = 0; round < (geometry.beam == Beam::kParallel ? 1 : 3); ++round) {
    const tomo::Directions scan = bands.steady_directions(geometry);
    const auto opposite = [&](double sigma) { return opposite_views(bands, scan, geometry, sigma); };
    fit.found = mirror_of(opposite);
    if (geometry.beam != Beam::kParallel) fit.agreement = 1 - best_fit(opposite(2), 2).mismatch;
    const bool has_settled = std::abs(fit.found.center - geometry.axis_bin()) < 0.5;
    geometry.center = fit.found.center;
    if (has_settled) break;
  }
  const tomo::Directions scan = bands.steady_directions(geometry);
  if (fit.found.confidence > 0) fit.found.center = center_at_seam(bands, scan, geometry, 4 + geometry.bins / 100.0);
  return fit;
}

tomo::AxisFit fit_either_way(tomo::Bands& bands, const Geometry& geometry, bool tries_reverse) {
  tomo::AxisFit fit = fit_in_direction(bands, geometry);
  if (!tries_reverse || geometry.beam == Beam::kParallel) return fit;
  Geometry reversed = geometry;
  for (double& angle : reversed.angles_deg) angle = -angle;
  tomo::AxisFit other = fit_in_direction(bands, reversed);
  fit.other_agreement = other.agreement;
  other.other_agreement = fit.agreement;
  // Noise lowers both alike, so the gain is held against what is left.
  other.is_reversed = other.agreement - fit.agreement > 0.002 + 0.15 * (1 - other.agreement);
  return other.is_reversed ? other : fit;
}

}  // namespace

tomo::AxisFit tomo::fit_axis(const StagePtr& sinogram, const Geometry& geometry, bool tries_reverse,
                             const Execution& execution) {
  const Job job(execution);
  tomo::check_scan(sinogram->layout(), "find_center");
  require(geometry.beam != Beam::kVector,
          "a vector beam says itself where its axis is; find_center takes the other beams");
  tomo::check_sinogram(sinogram->layout(), geometry);
  require(geometry.bins >= 8, "the sinogram has {} bins; find_center needs at least 8", geometry.bins);
  require(has_opposite_views(geometry), "the views cover {:.4g}°{}; the centre can be found only from opposite rays",
          coverage_of(geometry.angles_deg, 360).arc,
          look_like_radians(geometry.angles_deg) ? ", which looks like radians" : "");
  Queue& queue = prepared_queue(*sinogram, execution);
  Bands bands(queue, *sinogram, geometry);
  const AxisFit fit = fit_either_way(bands, geometry, tries_reverse);
  std::optional<Bands> cleaned = bands.without_fixed_steps(geometry);
  if (!cleaned) return fit;
  // A band of stuck columns is its own mirror image. Where the rest of the sample tells otherwise, that counts.
  const AxisFit rest = fit_either_way(*cleaned, geometry, tries_reverse);
  const bool agrees = std::abs(rest.found.center - fit.found.center) < 3;
  const double needed = agrees ? 1 : cleaned->is_bridged(fit.found.center) ? 0.1 : kDoubtfulCenter;
  return rest.found.confidence > std::min(needed, fit.found.confidence) ? rest : fit;
}

void tomo::warn_if_doubtful(const Center& found) {
  if (found.confidence >= kDoubtfulCenter) return;
  warn(fmt::format("the centre {:.2f} is doubtful (confidence {:.2f}); look through a sweep of centres, and give it",
                   found.center, found.confidence));
}

Center find_center(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution) {
  const Job job(execution);
  const Center found = tomo::fit_axis(sinogram, geometry, false, execution).found;
  tomo::warn_if_doubtful(found);
  return found;
}

Center find_center(const Image& sinogram, const std::vector<double>& angles_deg, const Execution& execution) {
  tomo::check_scan(sinogram.layout(), "find_center");
  const auto bins = static_cast<int>(std::min<int64_t>(sinogram.data.shape(-1), INT32_MAX));
  return find_center(stage_of(sinogram), {.angles_deg = angles_deg, .bins = bins}, execution);
}

}  // namespace voxelmill
