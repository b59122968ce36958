#include "voxelmill/denoise/noise_model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace voxelmill {
namespace {

/// The spectrum of the means of pairs along one axis, which has `length` entries that lie `stride` apart. Frequency k
/// of the result is made of k / 2 and its alias.
std::vector<double> spectrum_of_pairs(const std::vector<double>& spectrum, int length, int stride) {
  std::vector<double> result(spectrum.size());
  for (int i = 0; i < std::ssize(spectrum); ++i) {
    const int k = i / stride % length;
    const auto at = [&](int frequency) { return spectrum[i + (std::min(frequency, length - 1) - k) * stride]; };
    const double own = (at(k / 2) + at((k + 1) / 2)) / 2, alias = (at(length - k / 2) + at(length - (k + 1) / 2)) / 2;
    const double passed = std::pow(std::cos(std::numbers::pi * k / (4 * length)), 2);
    result[i] = (passed * own + (1 - passed) * alias) / 2;
  }
  return result;
}

}  // namespace

double normalise_spectrum(std::vector<double>& spectrum) {
  const double mean = std::accumulate(spectrum.begin(), spectrum.end(), 0.0) / static_cast<double>(spectrum.size());
  for (double& value : spectrum) value /= mean;
  return mean;
}

double cosine_basis(int length, int k, int i) {
  return std::sqrt((k == 0 ? 1.0 : 2.0) / length) * std::cos(std::numbers::pi * k * (i + 0.5) / length);
}

bool NoiseModel::is_white() const {
  const auto is_one = [](double value) { return std::abs(value - 1) < 1e-9; };
  return std::ranges::all_of(plane_spectrum, is_one) && std::ranges::all_of(depth_spectrum, is_one);
}

NoiseModel NoiseModel::averaged(double count) const {
  NoiseModel result = *this;
  result.gain /= count;
  result.read_noise /= std::sqrt(count);
  return result;
}

NoiseModel NoiseModel::halved(bool in_depth) const {
  NoiseModel result = *this;
  result.plane_spectrum = spectrum_of_pairs(spectrum_of_pairs(plane_spectrum, 8, 1), 8, 8);
  if (in_depth) result.depth_spectrum = spectrum_of_pairs(depth_spectrum, 4, 1);
  const double share = normalise_spectrum(result.plane_spectrum) * normalise_spectrum(result.depth_spectrum);
  return result.averaged(1 / share);
}

std::vector<double> NoiseModel::cube_spectrum() const {
  std::vector<double> cube(64);
  for (int i = 0; i < 64; ++i) {
    // Frequency k of four samples spans 2k − 1 to 2k + 1 of eight.
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) {
        const int y = std::abs(i / 4 % 4 * 2 + dy), x = std::abs(i % 4 * 2 + dx);
        cube[i] += (2 - std::abs(dy)) * (2 - std::abs(dx)) * plane_spectrum[8 * y + x] * depth_spectrum[i / 16];
      }
    }
  }
  normalise_spectrum(cube);
  return cube;
}

}  // namespace voxelmill
