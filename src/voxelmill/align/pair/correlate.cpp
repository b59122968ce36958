#include "voxelmill/align/pair/correlate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {
namespace {

constexpr double kTaper = 0.15;

/// Takes the origin to the middle of an image, rounded down to a pixel.
Matrix to_middle(const Shape& shape) {
  return Matrix::translation(std::floor(static_cast<double>(shape[1]) / 2),
                             std::floor(static_cast<double>(shape[0]) / 2));
}

struct Peak {
  float height = -INFINITY;
  Point shift;
};

Peak highest_peak(const Array& surface) {
  const int64_t height = surface.shape(0), width = surface.shape(1);
  const float* values = surface.data<float>();
  const int64_t index = std::max_element(values, values + height * width) - values, y = index / width,
                x = index % width;
  const auto at = [&](int64_t row, int64_t column) {
    return values[(row + height) % height * width + (column + width) % width];
  };
  const auto refined = [&](int64_t position, int64_t length, float before, float after) {
    const float curvature = before - 2 * values[index] + after;
    return static_cast<double>(2 * position > length ? position - length : position) +
           (curvature < 0 ? (before - after) / (2 * curvature) : 0);
  };
  return {values[index],
          {refined(x, width, at(y, x - 1), at(y, x + 1)), refined(y, height, at(y - 1, x), at(y + 1, x))}};
}

}  // namespace

Correlator::Correlator(const Array& reference, const Shape& moving_shape, const std::vector<double>& angles_deg,
                       double sigma)
    : sigma_(sigma) {
  // A frame that is turned far needs a square canvas.
  const bool square = *std::max_element(angles_deg.begin(), angles_deg.end()) > 30;
  for (const int axis : {0, 1}) {
    const int64_t length =
        std::max({reference.shape(axis), moving_shape[axis], square ? reference.shape(1 - axis) : 0});
    canvas_.push_back(good_fft_size(length * 4 / 3));
  }
  const Array faded = windowed(reference, kTaper);
  for (const double angle : angles_deg) {
    placements_.push_back(to_middle(canvas_) * Matrix::rotation(angle * std::numbers::pi / 180) *
                          to_middle(reference.shape()).inverse());
    spectra_.push_back(spectrum_of(faded, placements_.back().inverse()));
  }
}

Spectrum Correlator::spectrum_of(const Array& faded, const Matrix& canvas_to_image) const {
  const Array canvas = Array::empty(DType::kF32, {1, canvas_[0], canvas_[1]});
  warp_frames(open_device("cpu").queue(), faded.reshape({1, faded.shape(0), faded.shape(1)}), canvas, canvas_to_image,
              {Interpolation::kCubic});
  Spectrum spectrum(canvas[0]);
  double energy = 1e-30;
  const auto exponent = static_cast<float>(-sigma_ * sigma_ / 2);
  spectrum.for_each([&](std::complex<float>& value, float k_squared) {
    // The lowest frequencies are mostly the window's own.
    const float power = value.real() * value.real() + value.imag() * value.imag();
    const float gain =
        std::exp(exponent * k_squared) * k_squared / (k_squared + 0.02F) / std::sqrt(std::sqrt(power) + 1e-15F);
    value *= gain;
    energy += power * gain * gain;
  });
  spectrum.for_each(
      [gain = static_cast<float>(1 / std::sqrt(energy))](std::complex<float>& value, float) { value *= gain; });
  return spectrum;
}

Matrix Correlator::best_match(const Array& moving) const {
  const Matrix to_moving = to_middle(moving.shape()) * to_middle(canvas_).inverse();
  const Spectrum own = spectrum_of(windowed(moving, kTaper), to_moving);
  std::vector<Peak> peaks(spectra_.size());
  parallel_for(std::ssize(peaks), 1, [&](int64_t i, int64_t) {
    const Array product = Array::empty(DType::kC64, own.data.shape()), surface = Array::empty(DType::kF32, canvas_);
    std::transform(own.values(), own.values() + product.count(), spectra_[i].values(),
                   product.data<std::complex<float>>(), [](auto a, auto b) {
                     return std::complex(a.real() * b.real() + a.imag() * b.imag(),
                                         a.imag() * b.real() - a.real() * b.imag());
                   });
    inverse_real_fft(open_device("cpu").queue(), product, surface, 2);
    peaks[i] = highest_peak(surface);
  });
  const auto best =
      std::max_element(peaks.begin(), peaks.end(), [](const Peak& a, const Peak& b) { return a.height < b.height; });
  return to_moving * Matrix::translation(best->shift.x, best->shift.y) * placements_[best - peaks.begin()];
}

}  // namespace voxelmill
