#include "voxelmill/align/pair/smoothing.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/spectrum.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr double kLeastSigma = 0.7;
constexpr int kRings = 64;  // Up to k = π; the last ring also has the corners beyond.

struct Rings {
  std::array<double, kRings> power{};
  std::array<double, kRings> count{};
};

Rings measure_rings(Queue& queue, const Array& frame) {
  const int64_t shortest = std::min(frame.shape(0), frame.shape(1));
  const int64_t side = shortest >= 192 ? 192 : shortest / 32 * 32, across = shortest >= 2 * side ? 3 : 2;
  const Array gathered = queue.empty(DType::kF32, {across * across, side, side});
  for (int64_t i = 0; i < gathered.shape(0); ++i) {
    const Shape corner{(frame.shape(0) - side) * (2 * (i / across) + 1) / (2 * across),
                       (frame.shape(1) - side) * (2 * (i % across) + 1) / (2 * across)};
    queue.copy(frame.view({corner, {side, side}}), gathered[i]);
  }
  const Array patches = queue.to_host(gathered);
  std::vector<Rings> each(patches.shape(0));
  parallel_for(patches.shape(0), 1, [&](int64_t i, int64_t) {
    Spectrum(windowed(patches[i], 0.25)).for_each([&](std::complex<float> value, float k_squared) {
      const int ring = std::min(static_cast<int>(std::lrint(std::sqrt(k_squared) * (kRings / 3.14159F))), kRings - 1);
      each[i].power[ring] += value.real() * value.real() + value.imag() * value.imag();
      each[i].count[ring] += 1;
    });
  });
  Rings all;
  for (const Rings& rings : each) {
    for (int ring = 0; ring < kRings; ++ring) {
      all.power[ring] += rings.power[ring];
      all.count[ring] += rings.count[ring];
    }
  }
  return all;
}

}  // namespace

double best_smoothing(Queue& queue, const Array& frame) {
  const int64_t shortest = std::min(frame.shape(0), frame.shape(1));
  if (shortest < 32) return kLeastSigma;
  const Rings rings = measure_rings(queue, frame);
  const double noise = rings.power.back() / rings.count.back();
  double best_sigma = kLeastSigma, best_variance = INFINITY;
  for (int step = 0; step < 20; ++step) {
    const double sigma = kLeastSigma * std::pow(2, step / 4.0);
    if (sigma > static_cast<double>(shortest) / 40) break;
    double scatter = 0, slope = 0;
    for (int ring = 1; ring < kRings; ++ring) {
      const double count = rings.count[ring], k = ring * 3.14159 / kRings, response = std::exp(-k * k * sigma * sigma);
      if (count == 0) continue;
      // What chance could add to a ring is not taken for signal.
      const double signal = std::max(0.0, rings.power[ring] / count - noise * (1.02 + 4 / std::sqrt(count)));
      scatter += count * k * k * response * response * (2 * signal + noise);
      slope += count * k * k * response * signal;
    }
    // More blur must gain clearly, since it also widens the unusable margin.
    if (scatter / (slope * slope) < 0.97 * best_variance) {
      best_variance = scatter / (slope * slope);
      best_sigma = sigma;
    }
  }
  return best_sigma;
}

}  // namespace voxelmill
