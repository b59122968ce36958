#include "voxelmill/denoise/noise_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/parallel.hpp"

namespace voxelmill {
namespace {

/// Coefficients up to this frequency along both axes hold the signal. They choose the blocks, and are not measured.
constexpr int kCoarseRing = 2;

constexpr int ring_of(int coefficient) { return std::max(coefficient / 8, coefficient % 8); }

/// The mean of the entries of an 8×8 table that `is_chosen` names.
template <class Table, class Choose>
double mean_where(const Table& table, const Choose& is_chosen) {
  double sum = 0, count = 0;
  for (int i = 1; i < 64; ++i) {
    if (is_chosen(i)) sum += table[i], ++count;
  }
  return sum / count;
}

template <class Table>
double ring_mean(const Table& table, int radius) {
  return mean_where(table, [&](int i) { return ring_of(i) == radius; });
}

/// The means of the flattest blocks of one brightness.
struct BrightnessBin {
  double mean = 0, fine_energy = 0, third_cumulant = 0, lowest_share = 0;
  double busier_energy = 0;  ///< Of ring 4, in the next flattest blocks.
  std::array<double, 64> energies{};
  std::array<double, 4> depth_energies{};

  void add(const NoiseBlock& block, double weight) {
    mean += weight * block.mean;
    third_cumulant += weight * block.third_cumulant;
    lowest_share += weight * block.lowest_share;
    for (int i = 0; i < 64; ++i) energies[i] += weight * block.energies[i];
    for (int k = 0; k < 4; ++k) depth_energies[k] += weight * block.depth_energies[k];
  }
};

std::vector<BrightnessBin> flattest_by_brightness(const std::vector<NoiseBlock>& blocks) {
  std::vector<std::pair<double, int64_t>> order;
  order.reserve(blocks.size());
  for (const NoiseBlock& block : blocks) order.emplace_back(block.mean, order.size());
  std::ranges::sort(order);
  const int64_t count = std::ssize(order), wanted = std::clamp<int64_t>(count / 128, 1, 16);
  std::vector<BrightnessBin> bins(wanted);
  parallel_for(wanted, 1, [&](int64_t index, int64_t) {
    const auto first = order.begin() + index * count / wanted, end = order.begin() + (index + 1) * count / wanted;
    for (auto entry = first; entry != end; ++entry) {
      entry->first = mean_where(blocks[entry->second].energies, [](int i) { return ring_of(i) <= kCoarseRing; });
    }
    const int64_t taken = ceil_div(end - first, 4);
    std::sort(first, end);
    BrightnessBin& bin = bins[index];
    for (int64_t i = 0; i < taken; ++i) bin.add(blocks[first[i].second], 1 / static_cast<double>(taken));
    for (auto entry = first + (end - first) / 4; entry != first + (end - first) / 4 + taken; ++entry) {
      bin.busier_energy += ring_mean(blocks[entry->second].energies, 4) / static_cast<double>(taken);
    }
    bin.fine_energy = mean_where(bin.energies, is_fine_detail);
  });
  std::erase_if(bins, [](const BrightnessBin& bin) { return !(bin.fine_energy > 0); });
  return bins;
}

/// Fine energy against brightness.
struct EnergyLine {
  double darkest, at_darkest, slope;

  double at(double mean) const { return at_darkest + slope * (mean - darkest); }
  double misfit(const std::vector<BrightnessBin>& bins) const {
    double sum = 0;
    for (const BrightnessBin& bin : bins) sum += std::abs(at(bin.mean) / bin.fine_energy - 1);
    return sum / static_cast<double>(bins.size());
  }
};

/// By relative errors. Texture only adds energy, so bins far above the line count less.
EnergyLine fit_energy_line(const std::vector<BrightnessBin>& bins) {
  EnergyLine line{bins.front().mean, INFINITY, 0};
  for (int round = 0; round < 6; ++round) {
    double total = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (const BrightnessBin& bin : bins) {
      const double excess = std::max(bin.fine_energy / line.at(bin.mean) - 1, 0.0) / 0.2,
                   place = bin.mean - line.darkest;
      const double weight = 1 / (bin.fine_energy * bin.fine_energy * (1 + excess * excess));
      total += weight, x += weight * place, y += weight * bin.fine_energy;
      xx += weight * place * place, xy += weight * place * bin.fine_energy;
    }
    const double spread = total * xx - x * x;
    line.slope = spread > 0 ? std::max((total * xy - x * y) / spread, 0.0) : 0;
    line.at_darkest = std::max((y - line.slope * x) / total, std::min(y / total, bins.front().fine_energy) / 2);
  }
  return line;
}

/// Clipping at the lowest value lowers the variance of dark bins, which are then left out. Counts of zero look like
/// clipping, but lie on the line.
EnergyLine fit_through_clipping(std::vector<BrightnessBin>& bins) {
  const EnergyLine of_all = fit_energy_line(bins);
  std::vector<BrightnessBin> whole = bins;
  std::erase_if(whole, [](const BrightnessBin& bin) { return bin.lowest_share > 0.03; });
  if (whole.size() < 4) return of_all;
  const EnergyLine of_whole = fit_energy_line(whole);
  const bool dark_bins_lie_below = of_whole.at(bins.front().mean) > bins.front().fine_energy;
  if (!dark_bins_lie_below || of_all.misfit(whole) < 1.5 * of_whole.misfit(whole)) return of_all;
  bins = whole;
  return of_whole;
}

/// In units of the fine energy. Noise that was interpolated or filtered is told from signal in two ways. It is as
/// strong in busy blocks as in flat ones, which a texture is not; and it has a plateau, which a smooth image has not.
/// The coarsest coefficients are taken to lie on that plateau.
std::vector<double> plane_spectrum_of(std::vector<BrightnessBin> bins) {
  // Some levels of brightness occur only on edges.
  std::ranges::sort(bins, {}, [](const BrightnessBin& bin) { return ring_mean(bin.energies, 1) / bin.fine_energy; });
  bins.resize(ceil_div(std::ssize(bins), 2));
  std::vector<double> measured(64);
  double busier = 0;
  for (const BrightnessBin& bin : bins) {
    const double weight = 1 / (bin.fine_energy * static_cast<double>(bins.size()));
    for (int i = 0; i < 64; ++i) measured[i] += weight * bin.energies[i];
    busier += weight * bin.busier_energy;
  }
  const double middle = ring_mean(measured, 4);
  const double along_x = mean_where(measured, [](int i) { return i % 8 >= 6; });
  const double along_y = mean_where(measured, [](int i) { return i / 8 >= 6; });
  std::vector<double> spectrum(64, 1.0);
  if (middle < 1.25 * std::min(along_x, along_y)) return spectrum;
  if (busier > 1.25 * middle || ring_mean(measured, 3) > 2.75 * middle) {
    std::ranges::fill(spectrum, std::min(mean_where(measured, [](int i) { return i / 8 + i % 8 >= 12; }), 1.0));
    return spectrum;
  }
  const double rise = std::clamp(ring_mean(measured, 3) / middle, 1.0, 1.3);
  for (int i = 0; i < 64; ++i) {
    const double outwards = std::max(measured[i / 8 * 8 + kCoarseRing + 1], measured[(kCoarseRing + 1) * 8 + i % 8]);
    spectrum[i] = std::max(ring_of(i) > kCoarseRing ? measured[i] : rise * outwards, 1e-3);
  }
  return spectrum;
}

/// In units of the fine energy, which is of the two highest frequencies. The lower ones hold signal too, so they may
/// rise only as far as interpolation between planes makes them.
std::vector<double> depth_spectrum_of(const std::vector<BrightnessBin>& bins) {
  std::vector<double> spectrum(4);
  for (const BrightnessBin& bin : bins) {
    for (int k = 0; k < 4; ++k)
      spectrum[k] += bin.depth_energies[k] / bin.fine_energy / static_cast<double>(bins.size());
  }
  if (spectrum[2] < 1.2 * spectrum[3]) return {1, 1, 1, 1};
  spectrum[1] = std::min(spectrum[1], 2 * spectrum[2]);
  spectrum[0] = std::min(spectrum[0], 1.3 * spectrum[1]);
  return spectrum;
}

/// Counts have the third cumulant gain² · (mean − offset), to which read noise adds nothing.
double offset_from_skew(const std::vector<BrightnessBin>& bins, double gain) {
  double sum = 0, total = 0;
  for (const BrightnessBin& bin : bins) {
    const double weight = std::pow(bins.front().fine_energy / bin.fine_energy, 3);
    sum += weight * (bin.mean - bin.third_cumulant / (gain * gain)), total += weight;
  }
  return sum / total;
}

}  // namespace

NoiseModel fit_noise(const std::vector<NoiseBlock>& blocks, NoiseDepth depth) {
  if (blocks.empty()) return {};
  std::vector<BrightnessBin> bins = flattest_by_brightness(blocks);
  if (bins.empty()) return {};
  const double darkest = bins.front().mean;
  const EnergyLine line = fit_through_clipping(bins);

  NoiseModel model{.offset = darkest, .plane_spectrum = plane_spectrum_of(bins)};
  if (depth == NoiseDepth::kSpace) model.depth_spectrum = depth_spectrum_of(bins);
  const double scale = normalise_spectrum(model.plane_spectrum) * normalise_spectrum(model.depth_spectrum);
  for (const BrightnessBin& bin : bins) {
    model.measured_means.push_back(bin.mean);
    model.measured_variances.push_back(scale * bin.fine_energy);
  }
  model.gain = scale * line.slope;
  const double variance = scale * line.at(darkest);
  if (model.gain > 0) {
    // The offset is also the point about which values are stabilised, so it stays near the data.
    const double least = darkest - std::min(variance / model.gain, 300 * std::sqrt(variance));
    model.offset = model.is_white() ? std::clamp(offset_from_skew(bins, model.gain), least, darkest) : least;
  }
  model.read_noise = std::sqrt(std::max(variance - model.gain * (darkest - model.offset), 0.0));
  return model;
}

}  // namespace voxelmill
