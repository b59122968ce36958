#pragma once
// Spectra of small images on the host.

#include <complex>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// A copy of a float32 image less its mean, with NaN filled smoothly, fading to 0 over the outer `taper` of each side
/// (up to 0.5).
Array windowed(const Array& image, double taper);

/// a times the conjugate of b, without the library's slow care for infinities.
inline constexpr auto times_conjugate = [](std::complex<float> a, std::complex<float> b) {
  return std::complex(a.real() * b.real() + a.imag() * b.imag(), a.imag() * b.real() - a.real() * b.imag());
};

struct Spectrum {
  /// Of a float32 image whose sides are good FFT sizes.
  explicit Spectrum(const Array& image);
  std::complex<float>* values() const { return data.data<std::complex<float>>(); }
  /// Calls `visit(value, k²)` for each value, with k in radians a pixel.
  template <class Visit>
  void for_each(const Visit& visit) const {
    constexpr float kTurn = 6.2831853F;
    const int64_t rows = data.shape(0), columns = data.shape(1);
    std::complex<float>* value = values();
    for (int64_t j = 0; j < rows; ++j) {
      const float ky = kTurn * static_cast<float>(std::min(j, rows - j)) / static_cast<float>(rows);
      for (int64_t i = 0; i < columns; ++i) {
        const float kx = kTurn * static_cast<float>(i) / static_cast<float>(2 * columns - 2);
        visit(*value++, kx * kx + ky * ky);
      }
    }
  }

  Array data;
};

}  // namespace voxelmill
