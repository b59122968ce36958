#include "voxelmill/tomo/correct/hardening.hpp"

#include <algorithm>
#include <array>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/least_squares.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

struct Polynomials : Pointwise {
  static constexpr const char* kFile = "tomo/correct/hardening";
#include "voxelmill/tomo/correct/hardening.kernel"
};

class Unhardening : public Step {
 public:
  Unhardening(const StagePtr& attenuation, const Hardening& hardening)
      : Step("beam hardening", attenuation, attenuation->layout()) {
    std::ranges::transform(hardening.coefficients, polynomial_.coefficients,
                           [](double value) { return static_cast<float>(value); });
    polynomial_.longest = static_cast<float>(hardening.longest);
  }

 private:
  Cost own_cost(const Box& box) const override { return {0, 1e-9 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    FOR_EACH_POINT(queue, Polynomials, apply_polynomial, {in.box.count()}, in.data, out.data, polynomial_,
                   in.box.count());
  }

  Polynomials::Polynomial polynomial_{};
};

std::vector<double> blurred_values(const Array& slices, double sigma) {
  const Array blurred = gaussian(Image(slices), {.sigma = {sigma}}, {.device = "cpu"}).data;
  return {blurred.data<float>(), blurred.data<float>() + blurred.count()};
}

/// Midway between the mean of the values above it and that of those below.
double dividing_level(const std::vector<double>& values) {
  double level = quantile(values, 0.999) / 2;
  for (int round = 0; round < 20; ++round) {
    std::array<double, 2> sums{}, counts{};
    for (const double value : values) sums[value > level ? 1 : 0] += value, ++counts[value > level ? 1 : 0];
    level = (sums[0] / std::max(counts[0], 1.0) + sums[1] / std::max(counts[1], 1.0)) / 2;
  }
  return level;
}

/// The pixels within the field of view that lie well away from any edge: those of the air, and those of the material.
std::array<Shape, 2> air_and_material(const std::vector<double>& values, const Shape& shape, double radius) {
  const double level = dividing_level(values);
  const Array solid = Array::empty(DType::kF32, shape);
  std::ranges::transform(values, solid.data<float>(), [&](double value) { return value > level ? 1.0F : 0.0F; });
  const std::vector<double> nearby = blurred_values(solid, 1.5);
  std::array<Shape, 2> pixels;
  for (int64_t pixel = 0; pixel < solid.count(); ++pixel) {
    const int64_t x = pixel % shape[2], y = pixel / shape[2] % shape[1];
    if (std::hypot(2 * x + 1 - shape[2], 2 * y + 1 - shape[1]) / 2 > radius - 2) continue;
    if (std::abs(nearby[pixel] - 0.5) > 0.49) pixels[nearby[pixel] > 0.5 ? 1 : 0].push_back(pixel);
  }
  return pixels;
}

}  // namespace

StagePtr unhardened(const StagePtr& attenuation, const Hardening& hardening) {
  return hardening.coefficients.empty() ? attenuation : std::make_shared<Unhardening>(attenuation, hardening);
}

Hardening fitted_hardening(const std::vector<Array>& powers, double radius, double longest) {
  constexpr int64_t kFewestPixels = 100;
  constexpr double kMostUnevenness = 0.1;
  // Noise in the terms of a fit would pull their coefficients to zero.
  std::vector<std::vector<double>> terms;
  for (const Array& power : powers) terms.push_back(blurred_values(power, 1));
  const auto [air, material] = air_and_material(terms[0], powers[0].shape(), radius);
  require(
      std::ssize(material) >= kFewestPixels,
      "beam_hardening is auto, but the sample has no parts that are thick enough to judge it by; give a polynomial");
  LeastSquares fit(terms.size());
  std::vector<double> own(terms.size());
  for (const Shape* pixels : {&air, &material}) {
    for (const int64_t pixel : *pixels) {
      std::ranges::transform(terms, own.begin(), [&](const std::vector<double>& term) { return term[pixel]; });
      fit.add(own, pixels == &air ? 0 : 1);
    }
  }
  Hardening hardening{fit.solution(), longest};
  std::vector<double>& coefficients = hardening.coefficients;

  // What is left, averaged so that noise does not count.
  const Array misses = Array::zeros(DType::kF32, powers[0].shape());
  for (const int64_t pixel : material) {
    double value = -1;
    for (size_t k = 0; k < terms.size(); ++k) value += coefficients[k] * terms[k][pixel];
    misses.data<float>()[pixel] = static_cast<float>(value);
  }
  double square = 0;
  for (const double miss : blurred_values(misses, 3)) square += miss * miss;
  const double unevenness = std::sqrt(square / static_cast<double>(material.size()));
  bool rises = true;
  for (int step = 0; step <= 16; ++step) {
    const double p = longest * step / 16;
    rises = rises && coefficients[0] + 2 * coefficients[1] * p + 3 * coefficients[2] * p * p > 0;
  }
  require(rises && unevenness < kMostUnevenness,
          "beam_hardening is auto, but the sample is not of one material: under the best cubic it still varies by "
          "{:.0f}%; give a polynomial",
          100 * unevenness);
  const double first = coefficients[0];
  for (double& coefficient : coefficients) coefficient /= first;
  return hardening;
}

}  // namespace voxelmill::tomo
