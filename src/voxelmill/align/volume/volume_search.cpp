#include "voxelmill/align/volume/volume_search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/align/pair/spectrum.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

using Complex = std::complex<float>;

std::vector<float> fading_edges(int64_t length) {
  std::vector<float> window(length);
  const double edge = std::clamp(static_cast<double>(length) / 6, 1.0, 4.0);
  for (int64_t i = 0; i < length; ++i) {
    const double inward = (static_cast<double>(std::min(i, length - 1 - i)) + 0.5) / edge;
    window[i] = static_cast<float>(0.5 - 0.5 * std::cos(std::numbers::pi * std::min(inward, 1.0)));
  }
  return window;
}

/// An index along a circular axis, as the shift that is nearest to 0.
int64_t signed_index(int64_t index, int64_t length) { return 2 * index > length ? index - length : index; }

}  // namespace

VolumeSearch::VolumeSearch(const Array& reference) {
  Point3 margin{};
  for (int axis = 1; axis <= 3; ++axis) {
    canvas_.push_back(good_fft_size(3 * reference.shape(axis) / 2));
    const int64_t before = (canvas_.back() - reference.shape(axis)) / 2;
    margin[3 - axis] = -static_cast<double>(before);
  }
  from_canvas_ = Matrix4::translation(margin);
  const Shape half = half_spectrum_shape(canvas_);
  const auto squared = [&](int axis, int64_t index) {
    return std::pow(static_cast<double>(signed_index(index, canvas_[axis])) / static_cast<double>(canvas_[axis]), 2);
  };
  for (int64_t z = 0; z < half[0]; ++z) {
    for (int64_t y = 0; y < half[1]; ++y) {
      for (int64_t x = 0; x < half[2]; ++x)
        frequencies_.push_back(static_cast<float>(std::sqrt(squared(0, z) + squared(1, y) + squared(2, x))));
    }
  }
  spectrum_ = spectrum_of(faded(reference), {});
}

Array VolumeSearch::faded(const Array& volume) {
  const float* values = volume.data<float>();
  double sum = 0, count = 1e-9;
  for (int64_t i = 0; i < volume.count(); ++i) {
    if (std::isfinite(values[i])) sum += values[i], count += 1;
  }
  const auto mean = static_cast<float>(sum / count);
  Array out = Array::empty(DType::kF32, volume.shape());
  float* target = out.data<float>();
  const std::vector<float> rows = fading_edges(volume.shape(2)), columns = fading_edges(volume.shape(3));
  for (const float of_plane : fading_edges(volume.shape(1))) {
    for (const float of_row : rows) {
      for (const float of_column : columns) {
        *target++ = std::isfinite(*values) ? (*values - mean) * of_plane * of_row * of_column : 0;
        ++values;
      }
    }
  }
  return out;
}

Array VolumeSearch::spectrum_of(const Array& faded, const Matrix4& matrix) const {
  Queue& host = open_device("cpu").queue();
  const Array placed = Array::empty(DType::kF32, {1, canvas_[0], canvas_[1], canvas_[2]});
  const Matrix4 from_canvas = matrix * from_canvas_;
  resample_mapped(host, faded, placed, {3, {sizes_of(faded.shape())}, upload_matrices(host, {&from_canvas, 1})}, {});
  Array spectrum = Array::empty(DType::kC64, half_spectrum_shape(canvas_));
  real_fft(host, placed[0], spectrum, 3);
  Complex* values = spectrum.data<Complex>();
  double energy = 1e-30;
  for (size_t i = 0; i < frequencies_.size(); ++i) energy += std::norm(values[i]) * frequencies_[i] * frequencies_[i];
  const auto scale = static_cast<float>(std::sqrt(static_cast<double>(placed.count()) / (2 * energy)));
  for (size_t i = 0; i < frequencies_.size(); ++i) values[i] *= scale * frequencies_[i];
  return spectrum;
}

std::array<VolumeSearch::Match, 2> VolumeSearch::peaks(const Array& moving, const Matrix4& start,
                                                       const std::function<bool(const Matrix4&)>& is_allowed) const {
  const Array product = spectrum_of(moving, start), surface = Array::empty(DType::kF32, canvas_);
  std::transform(product.data<Complex>(), product.data<Complex>() + product.count(), spectrum_.data<Complex>(),
                 product.data<Complex>(), times_conjugate);
  inverse_real_fft(open_device("cpu").queue(), product, surface, 3);
  const float* heights = surface.data<float>();
  const std::array<int64_t, 3> strides{1, canvas_[2], canvas_[2] * canvas_[1]};

  std::array<Match, 2> best{Match{start}, Match{start}};
  for (int64_t i = 0; i < surface.count(); ++i) {
    if (heights[i] <= best[1].height) continue;
    Point3 shift{};
    bool is_peak = true;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t length = canvas_[2 - axis], index = i / strides[axis] % length;
      const double before = heights[i + ((index + length - 1) % length - index) * strides[axis]];
      const double after = heights[i + ((index + 1) % length - index) * strides[axis]];
      is_peak = is_peak && heights[i] > before && heights[i] >= after;
      shift[axis] =
          static_cast<double>(signed_index(index, length)) + (after - before) / (2 * (2 * heights[i] - before - after));
    }
    if (!is_peak) continue;
    const Match match{start * Matrix4::translation(shift), heights[i]};
    if (!is_allowed(match.matrix)) continue;
    best[1] = match;
    if (best[1].height > best[0].height) std::swap(best[0], best[1]);
  }
  return best;
}

}  // namespace voxelmill
