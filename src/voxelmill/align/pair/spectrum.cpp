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

/// Fills NaN from ever coarser means of the known pixels, so that the rim of a mask is no edge.
void fill_gaps(std::vector<float>& values, int64_t height, int64_t width) {
  if (height * width <= 1 || std::ranges::none_of(values, [](float value) { return std::isnan(value); })) return;
  const int64_t rows = (height + 1) / 2, columns = (width + 1) / 2;
  std::vector<float> coarse(rows * columns), counts(rows * columns);
  for (int64_t p = 0; p < height * width; ++p) {
    if (std::isnan(values[p])) continue;
    coarse[p / width / 2 * columns + p % width / 2] += values[p];
    counts[p / width / 2 * columns + p % width / 2] += 1;
  }
  for (size_t p = 0; p < coarse.size(); ++p) coarse[p] = counts[p] > 0 ? coarse[p] / counts[p] : NAN;
  fill_gaps(coarse, rows, columns);
  for (int64_t p = 0; p < height * width; ++p) {
    if (!std::isnan(values[p])) continue;
    const int64_t y = p / width / 2, x = p % width / 2;
    const int64_t next_y = std::clamp<int64_t>(y + p / width % 2 * 2 - 1, 0, rows - 1),
                  next_x = std::clamp<int64_t>(x + p % width % 2 * 2 - 1, 0, columns - 1);
    values[p] = (9 * coarse[y * columns + x] + 3 * (coarse[next_y * columns + x] + coarse[y * columns + next_x]) +
                 coarse[next_y * columns + next_x]) /
                16;
  }
}

}  // namespace

Array windowed(const Array& image, double taper) {
  const int64_t height = image.shape(0), width = image.shape(1);
  std::vector<float> filled(image.data<float>(), image.data<float>() + image.count());
  fill_gaps(filled, height, width);
  const float* values = filled.data();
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
