#include "voxelmill/align/pair/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"

namespace voxelmill {
namespace {

std::vector<float> tukey_window(int64_t length, double taper) {
  std::vector<float> window(length);
  for (int64_t i = 0; i < length; ++i) {
    const double inward =
        (static_cast<double>(std::min(i, length - 1 - i)) + 0.5) / (taper * static_cast<double>(length));
    window[i] = static_cast<float>(0.5 - 0.5 * std::cos(std::numbers::pi * std::min(inward, 1.0)));
  }
  return window;
}

}  // namespace

Array windowed(const Array& image, double taper) {
  const int64_t height = image.shape(0), width = image.shape(1);
  const float* values = image.data<float>();
  double sum = 0, count = 0;
  for (int64_t p = 0; p < height * width; ++p) {
    sum += std::isnan(values[p]) ? 0 : values[p];
    count += std::isnan(values[p]) ? 0 : 1;
  }
  const auto mean = static_cast<float>(sum / std::max(count, 1.0));
  const std::vector<float> down = tukey_window(height, taper), across = tukey_window(width, taper);
  Array out = Array::empty(DType::kF32, image.shape());
  float* target = out.data<float>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, ++values)
      *target++ = std::isnan(*values) ? 0 : (*values - mean) * down[y] * across[x];
  }
  return out;
}

Spectrum::Spectrum(const Array& image) : data(Array::empty(DType::kC64, half_spectrum_shape(image.shape()))) {
  real_fft(open_device("cpu").queue(), image, data, 2);
}

}  // namespace voxelmill
