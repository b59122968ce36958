#include "voxelmill/align/stitch/search.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill::mosaic {
namespace {

/// Standard deviations by which a peak must pass the highest that chance gives among the places tried.
constexpr double kMargin = 1.8;
/// A peak this high stands even if the patches differ by more than their noise, as they do out of focus.
constexpr double kBeyondDoubt = 10;
constexpr int64_t kLeastOverlap = 4;

/// A band of detail, between the radii of two box filters.
struct Band {
  int smoothing, passes, background;
};
constexpr Band kFineBand{1, 1, 5}, kCoarseBand{2, 2, 12};

Patch smoothed(Patch patch, const Band& band) {
  for (int pass = 0; pass < band.passes; ++pass) patch = box_sums(std::move(patch), band.smoothing);
  return patch;
}

Patch in_band(const Patch& patch, const Band& band, double noise) {
  Patch detail = smoothed(detail_of(patch, Eigen::ArrayXf::Ones(patch.values.size()), band.background), band);
  detail.values *= noise > 0 ? static_cast<float>(1 / noise) : 0;
  return detail;
}

/// The variance in a band of white noise of variance 1.
double noise_in(const Band& band, bool is_volume) {
  const int64_t middle = int64_t{band.smoothing} * band.passes, side = 2 * middle + 1;
  Patch impulse({is_volume ? side : 1, side, side});
  impulse.values[impulse.index(is_volume ? middle : 0, middle, middle)] = 1;
  return smoothed(impulse, band).values.square().sum();
}

/// The sum of squares of layers over any box.
class Energies {
 public:
  explicit Energies(const Layers& layers) : size_(layers[0].size + 1), sums_(size_.prod()) {
    const Patch& first = layers[0];
    for (int64_t z = 0; z < first.size[0]; ++z) {
      for (int64_t y = 0; y < first.size[1]; ++y) {
        double row = 0;
        for (int64_t x = 0; x < first.size[2]; ++x) {
          for (const Patch& layer : layers) row += std::pow(layer.values[first.index(z, y, x)], 2);
          sums_[index(z + 1, y + 1, x + 1)] =
              row + sums_[index(z + 1, y, x + 1)] + sums_[index(z, y + 1, x + 1)] - sums_[index(z, y, x + 1)];
        }
      }
    }
  }

  /// With a floor, so that the transform's rounding does not pass for a match where there is nothing.
  double within(const Whole& from, const Whole& to) const {
    const auto plane = [&](int64_t z) {
      return sums_[index(z, to[1], to[2])] - sums_[index(z, from[1], to[2])] - sums_[index(z, to[1], from[2])] +
             sums_[index(z, from[1], from[2])];
    };
    return plane(to[0]) - plane(from[0]) + 1e-5 * sums_.back() + 1e-30;
  }

 private:
  int64_t index(int64_t z, int64_t y, int64_t x) const { return (z * size_[1] + y) * size_[2] + x; }

  Whole size_;
  std::vector<double> sums_;
};

/// The correlation of two filtered patches at each offset of a range.
class Surface {
 public:
  Surface(Layers first, Layers second, const Whole& low, const Whole& high)
      : first_(std::move(first)), second_(std::move(second)), first_energy_(first_), second_energy_(second_) {
    const Whole &own = first_[0].size, &other = second_[0].size;
    const Whole padded = fft_shape((own - low.min(0)).max(other + high.max(0)));
    Eigen::ArrayXcf product;
    double first_power = 1e-30, second_power = 1e-30, joint_power = 0;
    for (size_t layer = 0; layer < first_.size(); ++layer) {
      const Eigen::ArrayXcf a = spectrum_of(first_[layer], padded), b = spectrum_of(second_[layer], padded);
      if (layer == 0) product = Eigen::ArrayXcf::Zero(a.size());
      product += a * b.conjugate();
      const Eigen::ArrayXd power_a = a.abs2().cast<double>(), power_b = b.abs2().cast<double>();
      first_power += power_a.mean();
      second_power += power_b.mean();
      joint_power += (power_a * power_b).mean();
    }
    products_ = patch_of(std::move(product), padded);
    grain_ = std::max(joint_power / (first_power * second_power), 1.0);
  }

  /// The pixels that count as one independent sample, by Bartlett's formula.
  double grain() const { return grain_; }

  Extent overlap(const Whole& offset) const {
    const Whole start = offset.max(0);
    return {start, first_[0].size.min(offset + second_[0].size) - start};
  }

  double correlation(const Whole& offset) const {
    const auto [first, second] = energies(offset);
    const Whole at = (offset < 0).select(offset + products_.size, offset);
    return products_.values[products_.index(at[0], at[1], at[2])] / std::sqrt(first * second);
  }

  /// Fisher's z.
  double significance(const Whole& offset) const {
    const double samples = static_cast<double>(overlap(offset).size.prod()) / grain_;
    return std::atanh(std::clamp(correlation(offset), 0.0, 0.95)) * std::sqrt(std::max(samples - 3, 0.0));
  }

  /// The correlation that equal scenes would have, under noise of this variance in each layer.
  double attainable(const Whole& offset, double noise) const {
    const double all_noise = noise * static_cast<double>(overlap(offset).size.prod() * std::ssize(first_));
    const auto [first, second] = energies(offset);
    return std::sqrt(std::max(1 - all_noise / first, 0.0) * std::max(1 - all_noise / second, 0.0));
  }

  /// The product of the two over their overlap.
  Patch agreement(const Whole& offset) const {
    const auto [start, size] = overlap(offset);
    const Whole other = start - offset;
    Patch product(size);
    for (size_t layer = 0; layer < first_.size(); ++layer) {
      const Patch &a = first_[layer], &b = second_[layer];
      for (int64_t z = 0; z < size[0]; ++z) {
        for (int64_t y = 0; y < size[1]; ++y) {
          product.values.segment(product.index(z, y, 0), size[2]) +=
              a.values.segment(a.index(start[0] + z, start[1] + y, start[2]), size[2]) *
              b.values.segment(b.index(other[0] + z, other[1] + y, other[2]), size[2]);
        }
      }
    }
    return product;
  }

 private:
  std::pair<double, double> energies(const Whole& offset) const {
    const auto [start, size] = overlap(offset);
    return {first_energy_.within(start, start + size), second_energy_.within(start - offset, start - offset + size)};
  }

  Layers first_, second_;
  Energies first_energy_, second_energy_;
  Patch products_;
  double grain_;
};

Whole place_in(const Patch& patch, int64_t index) {
  return {index / (patch.size[1] * patch.size[2]), index / patch.size[2] % patch.size[1], index % patch.size[2]};
}

/// The places within the border that are above `least`, and have no higher neighbour. The highest is first.
std::vector<int64_t> peaks_of(const Patch& scores, float least) {
  std::vector<int64_t> peaks;
  const Whole reach = (scores.size > 1).cast<int64_t>();
  for (int64_t i = 0; i < scores.values.size(); ++i) {
    if (scores.values[i] <= least) continue;
    const Whole at = place_in(scores, i);
    bool is_peak = (at >= reach && at + reach < scores.size).all();
    for (int64_t n = 0; n < 27 && is_peak; ++n) {
      const Whole other = at + reach * Whole(n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1);
      is_peak = scores.values[scores.index(other[0], other[1], other[2])] <= scores.values[i];
    }
    if (is_peak) peaks.push_back(i);
  }
  std::ranges::stable_sort(peaks, [&](int64_t a, int64_t b) { return scores.values[a] > scores.values[b]; });
  return peaks;
}

Vector between_pixels(const Surface& surface, const Whole& offset, const Whole& reach) {
  Vector place = as_vector(offset);
  for (int axis = 0; axis < 3; ++axis) {
    Whole step = Whole::Zero();
    step[axis] = reach[axis];
    const double before = surface.correlation(offset - step), after = surface.correlation(offset + step);
    const double bend = before - 2 * surface.correlation(offset) + after;
    if (bend < 0) place[axis] += std::clamp((before - after) / (2 * bend), -1.0, 1.0);
  }
  return place;
}

Match search_band(const Layers& first, const Layers& second, const SearchRange& range, const Band& band) {
  const Whole &own = first[0].size, &other = second[0].size;
  const Whole least = (own.min(other) / 2).min(kLeastOverlap).max(1);
  const Whole low = range.low.max(least - other), high = range.high.min(own - least);
  if ((low > high).any()) return {};
  Layers a, b;
  for (size_t layer = 0; layer < first.size(); ++layer) {
    // In units of its noise, a channel that shows nothing adds little.
    const double noise = std::hypot(noise_of(first[layer]), noise_of(second[layer])) / std::sqrt(2.0);
    a.push_back(in_band(first[layer], band, noise));
    b.push_back(in_band(second[layer], band, noise));
  }
  const Surface surface(std::move(a), std::move(b), low, high);
  Patch scores(high - low + 1);
  for (int64_t i = 0; i < scores.values.size(); ++i)
    scores.values[i] = static_cast<float>(surface.significance(low + place_in(scores, i)));

  const double chances = std::max(static_cast<double>(scores.values.size()) / surface.grain(), 3.0);
  const double needed = std::sqrt(2 * std::log(chances)) + kMargin;
  std::vector<Whole> peaks;
  for (const int64_t index : peaks_of(scores, static_cast<float>(needed / 2))) {
    const Whole offset = low + place_in(scores, index);
    if (((offset - range.unmoved).abs() > 1).any()) peaks.push_back(offset);
  }
  if (peaks.empty()) return {};
  const Whole best = peaks[0];
  Match match{.offset = between_pixels(surface, best, (scores.size > 1).cast<int64_t>()),
              .correlation = surface.correlation(best),
              .significance = surface.significance(best)};
  const double explained = match.correlation / surface.attainable(best, noise_in(band, own[0] > 1));
  if (match.significance < (explained < 0.5 ? std::max(kBeyondDoubt, needed) : needed)) return match;

  const auto closeness = [&](const Whole& offset) { return std::atanh(std::min(surface.correlation(offset), 0.9)); };
  const bool has_rival = std::ranges::any_of(peaks, [&](const Whole& rival) {
    if (((rival - best).tail<2>().abs() <= 2 * band.smoothing).all()) return false;
    const double share = surface.significance(rival) / match.significance;
    return share > 0.8 || (share > 0.5 && closeness(rival) > 0.8 * closeness(best));
  });
  match.verdict = has_rival ? Match::kAmbiguous : Match::kFound;

  const Patch agreement = surface.agreement(best);
  const Eigen::ArrayXd products = agreement.values.cast<double>();
  const double features = std::pow(products.sum(), 2) / (surface.grain() * products.square().sum());
  match.is_poor = (explained < 0.7 || (features < 6 && match.correlation < 0.6)) && match.significance < kBeyondDoubt;
  match.is_weak = features < 6 || match.is_poor;
  Eigen::Index strongest = 0;
  box_sums(agreement, 8).values.maxCoeff(&strongest);
  match.best_place = surface.overlap(best).start + place_in(agreement, strongest);
  return match;
}

}  // namespace

Match search(const Layers& first, const Layers& second, const SearchRange& range) {
  Match fine = search_band(first, second, range, kFineBand);
  if (fine.verdict != Match::kNoMatch) return fine;
  Match coarse = search_band(first, second, range, kCoarseBand);
  return coarse.verdict == Match::kNoMatch ? fine : coarse;
}

bool has_structure(const Layers& layers) {
  return std::ranges::any_of(layers, [](const Patch& layer) {
    const Patch detail = in_band(layer, kFineBand, noise_of(layer));
    // Near the edges a steep shading leaves some detail, so the middle judges.
    const Whole margin = (layer.size / 4).min(2 * kFineBand.background), size = layer.size - 2 * margin;
    const double energy = Energies({detail}).within(margin, margin + size);
    return energy > 2 * noise_in(kFineBand, layer.size[0] > 1) * static_cast<double>(size.prod());
  });
}

}  // namespace voxelmill::mosaic
