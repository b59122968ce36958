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
/// Of an image's correlation with itself. Noise counts only where it is unmoved, so true repeats can be this weak.
constexpr float kLeastRepeat = 0.12F;

struct Peak {
  float height = -INFINITY;
  Point shift;
};

/// A place on a circular surface as a shift.
double signed_place(int64_t position, int64_t length) {
  return static_cast<double>(2 * position > length ? position - length : position);
}

/// With no height if a neighbour is higher.
Peak peak_at(const Array& surface, int64_t index) {
  const int64_t height = surface.shape(0), width = surface.shape(1), y = index / width, x = index % width;
  const float* values = surface.data<float>();
  const auto at = [&](int64_t row, int64_t column) {
    return values[(row + height) % height * width + (column + width) % width];
  };
  for (int n = 0; n < 9; ++n) {
    if (at(y + n / 3 - 1, x + n % 3 - 1) > values[index]) return {};
  }
  const auto refined = [&](int64_t position, int64_t length, float before, float after) {
    const float curvature = before - 2 * values[index] + after;
    return signed_place(position, length) + (curvature < 0 ? (before - after) / (2 * curvature) : 0);
  };
  return {values[index],
          {refined(x, width, at(y, x - 1), at(y, x + 1)), refined(y, height, at(y - 1, x), at(y + 1, x))}};
}

Peak highest_peak(const Array& surface, const Reach& shifts) {
  const int64_t height = surface.shape(0), width = surface.shape(1);
  const float* values = surface.data<float>();
  if (std::isinf(shifts.radius)) return peak_at(surface, std::max_element(values, values + height * width) - values);
  Peak best{.shift = shifts.centre};
  for (int64_t p = 0; p < height * width; ++p) {
    if (values[p] <= best.height) continue;
    const double dx = signed_place(p % width, width) - shifts.centre.x,
                 dy = signed_place(p / width, height) - shifts.centre.y;
    if (dx * dx + dy * dy > (shifts.radius + 1) * (shifts.radius + 1)) continue;
    if (const Peak peak = peak_at(surface, p); peak.height > best.height) best = peak;
  }
  return best;
}

}  // namespace

Matrix to_middle(const Shape& shape) {
  return Matrix::translation(std::floor(static_cast<double>(shape[1]) / 2),
                             std::floor(static_cast<double>(shape[0]) / 2));
}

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

Array Correlator::surface_of(const Spectrum& moving, int64_t angle) const {
  const Array product = Array::empty(DType::kC64, moving.data.shape());
  Array surface = Array::empty(DType::kF32, canvas_);
  std::transform(moving.values(), moving.values() + product.count(), spectra_[angle].values(),
                 product.data<std::complex<float>>(), times_conjugate);
  inverse_real_fft(open_device("cpu").queue(), product, surface, 2);
  return surface;
}

std::vector<Correlator::Match> Correlator::match_each_angle(const Array& moving, const Reach& reach) const {
  const Matrix to_moving = to_middle(moving.shape()) * to_middle(canvas_).inverse();
  const Spectrum own = spectrum_of(windowed(moving, kTaper), to_moving);
  const Reach shifts{to_middle(moving.shape()).inverse()(reach.centre), reach.radius};
  std::vector<Match> matches(spectra_.size());
  parallel_for(std::ssize(matches), 1, [&](int64_t i, int64_t) {
    const Peak peak = highest_peak(surface_of(own, i), shifts);
    matches[i] = {to_moving * Matrix::translation(peak.shift.x, peak.shift.y) * placements_[i], peak.height};
  });
  return matches;
}

Matrix Correlator::best_match(const Array& moving, const Reach& reach) const {
  std::vector<Match> matches = match_each_angle(moving, reach);
  matches[0].height *= 1.03F;
  return std::ranges::max(matches, {}, &Match::height).matrix;
}

std::vector<Matrix> Correlator::repeating_shifts() const {
  const Array surface = surface_of(spectra_[0], 0);
  const float* values = surface.data<float>();
  std::vector<Peak> peaks;
  for (int64_t p = 1; p < surface.count() / 2; ++p) {
    if (values[p] < kLeastRepeat * values[0] || (p < canvas_[1] && 2 * p > canvas_[1])) continue;
    if (const Peak peak = peak_at(surface, p); peak.height > 0) peaks.push_back(peak);
  }
  if (peaks.empty()) return {};
  const float highest = std::ranges::max(peaks, {}, &Peak::height).height;
  std::erase_if(peaks, [&](const Peak& peak) { return peak.height < 0.7F * highest; });
  std::ranges::stable_sort(peaks, {}, [](const Peak& peak) { return std::hypot(peak.shift.x, peak.shift.y); });
  std::vector<Matrix> shifts;
  for (size_t i = 0; i < std::min<size_t>(peaks.size(), 4); ++i)
    shifts.push_back(Matrix::translation(peaks[i].shift.x, peaks[i].shift.y));
  return shifts;
}

std::vector<Matrix> Correlator::repeating_turns(const Array& reference) const {
  const std::vector<Match> matches = match_each_angle(reference, {});
  std::vector<Match> peaks;
  for (size_t i = 2; i < matches.size(); ++i) {
    const float next = matches[std::min(i + 1, matches.size() - 1)].height;
    if (matches[i].height >= std::max({matches[i - 1].height, next, kLeastRepeat * matches[0].height}))
      peaks.push_back(matches[i]);
  }
  std::vector<Matrix> turns;
  for (const Match& peak : peaks) {
    if (turns.size() < 3 && peak.height > 0.8F * std::ranges::max(peaks, {}, &Match::height).height)
      turns.push_back(peak.matrix);
  }
  return turns;
}

}  // namespace voxelmill
