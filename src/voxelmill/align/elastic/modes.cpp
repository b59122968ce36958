#include "voxelmill/align/elastic/modes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "voxelmill/device/queue.hpp"

namespace voxelmill::elastic {
namespace {

/// The half waves of a mode across the beam. A ramp counts for a little under one.
double half_waves(int mode) { return mode == 0 ? 0 : mode == 1 ? 0.75 : mode - 0.5; }

/// [mode][node], made exactly orthonormal in that order.
std::vector<std::vector<double>> beam_modes(int nodes) {
  std::vector<std::vector<double>> modes(nodes, std::vector<double>(nodes));
  for (int k = 0; k < nodes; ++k) {
    std::vector<double>& mode = modes[k];
    const double turn = std::numbers::pi * half_waves(k);
    for (int i = 0; i < nodes; ++i) {
      const double x = (i + 0.5) / nodes;
      mode[i] = k < 2 ? std::pow(x, k)
                      : std::cos(turn * x) - std::sin(turn * x) + std::exp(-turn * x) +
                            (k % 2 == 0 ? 1 : -1) * std::exp(-turn * (1 - x));
    }
    for (int earlier = 0; earlier < k; ++earlier) {
      const double shared = std::inner_product(mode.begin(), mode.end(), modes[earlier].begin(), 0.0);
      for (int i = 0; i < nodes; ++i) mode[i] -= shared * modes[earlier][i];
    }
    const double length = std::sqrt(std::inner_product(mode.begin(), mode.end(), mode.begin(), 0.0));
    for (double& value : mode) value /= length;
  }
  return modes;
}

std::vector<float> mode_tables(const NodeGrid& grid) {
  std::vector<float> tables;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const int nodes = grid.size[axis];
    const auto modes = beam_modes(nodes);
    for (int i = 0; i < nodes * nodes; ++i) tables.push_back(static_cast<float>(modes[i % nodes][i / nodes]));
    for (int i = 0; i < nodes * nodes; ++i) tables.push_back(static_cast<float>(modes[i / nodes][i % nodes]));
  }
  return tables;
}

struct Band {
  std::vector<int> modes;
  double squared_frequencies = 0;
  Triple reach{1, 1, 1};
};

/// By whether they are of the scan, and their step of frequency.
std::map<std::pair<bool, int>, Band> bands_of(const NodeGrid& grid, double steps_per_octave) {
  std::map<std::pair<bool, int>, Band> bands;
  for (int mode = 1; mode < grid.count; ++mode) {
    const Triple index{mode % grid.size[0], mode / grid.size[0] % grid.size[1], mode / (grid.size[0] * grid.size[1])};
    double squared = 0;
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const double length = 1.0 * grid.size[axis] * grid.spacing[axis] * grid.aspect[axis];
      squared += std::pow(std::numbers::pi * half_waves(index[axis]) / length, 2);
    }
    const bool is_of_scan = index[0] == 0 && (grid.dimensions == 2 || index[1] == 0);
    Band& band = bands[{is_of_scan, static_cast<int>(std::floor(steps_per_octave * std::log2(squared) / 2))}];
    band.modes.push_back(mode);
    band.squared_frequencies += squared;
    for (int axis = 0; axis < 3; ++axis) band.reach[axis] = std::max(band.reach[axis], index[axis] + 1);
  }
  return bands;
}

}  // namespace

Modes::Modes(Queue& queue, const NodeGrid& grid) : tables(queue.upload(mode_tables(grid))) {
  auto sorted = bands_of(grid, 5);
  for (int steps = 4; std::ssize(sorted) >= kMostBands; --steps) sorted = bands_of(grid, steps);
  std::vector<float> facts{0, 1, 0, 1, 1, 1};
  std::vector<int> band_of_mode(grid.count, 0), in_order{0};
  bands = 1;
  for (const auto& [key, band] : sorted) {
    const auto count = static_cast<double>(band.modes.size());
    for (const double fact : {band.squared_frequencies / count, count, key.first ? 1.0 : 0.0})
      facts.push_back(static_cast<float>(fact));
    for (const int reach : band.reach) facts.push_back(static_cast<float>(reach));
    for (const int mode : band.modes) band_of_mode[mode] = bands;
    in_order.insert(in_order.end(), band.modes.begin(), band.modes.end());
    ++bands;
  }
  band_facts = queue.upload(facts);
  band_of = queue.upload(band_of_mode);
  members = queue.upload(in_order);
}

}  // namespace voxelmill::elastic
