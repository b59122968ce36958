#include "voxelmill/align/stitch/subpixel.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace voxelmill::mosaic {
namespace {

using Complex = std::complex<double>;
constexpr double kHalfTurn = std::numbers::pi;
constexpr int kRounds = 10;
/// The window spreads about this share of the power over all frequencies. It tells of the window, and not of the scene.
constexpr double kLeakage = 0.01;
constexpr int kBackgroundRadius = 6;
/// Bands within a plane, and along the depth.
constexpr int kRings = 12, kSlabs = 4;

/// Fades to 0 at the ends of the part that both patches show. It moves with the scene, so it adds no shift of its own.
Eigen::ArrayXf moving_window(const Whole& size, const Vector& offset) {
  std::array<Eigen::ArrayXf, 3> lines;
  for (int axis = 0; axis < 3; ++axis) {
    const auto length = static_cast<double>(size[axis]);
    const double from = std::max(offset[axis], 0.0) - 1, to = length + std::min(offset[axis], 0.0);
    const double taper = std::clamp(length / 5, 4.0, 16.0);
    lines[axis] = Eigen::ArrayXf::Ones(size[axis]);
    for (int64_t i = 0; i < size[axis] && size[axis] > 1; ++i) {
      const double inside = std::min(static_cast<double>(i) - from, to - static_cast<double>(i));
      lines[axis][i] = static_cast<float>(std::pow(std::sin(kHalfTurn / 2 * std::clamp(inside / taper, 0.0, 1.0)), 2));
    }
  }
  Eigen::ArrayXf window(size.prod());
  for (int64_t row = 0; row < size[0] * size[1]; ++row)
    window.segment(row * size[2], size[2]) = lines[0][row / size[1]] * lines[1][row % size[1]] * lines[2];
  return window;
}

/// Of the cross spectrum C, with the shift taken out, over a band of frequencies k.
struct BandSums {
  double count = 0, first_power = 0, second_power = 0, cross = 0;
  Vector slope = Vector::Zero();  // Σ k Im C
  Square bend = Square::Zero();   // Σ k kᵀ Re C

  double power() const { return std::sqrt(first_power * second_power); }

  /// `floor` is a power for each frequency that counts as noise.
  double weight(double floor) const {
    const double power = this->power() + floor * count;
    if (!(power > 0)) return 0;
    // Less what chance gives.
    const double coherence = std::clamp(cross / power - 1.5 / std::sqrt(count), 0.0, 0.995);
    return coherence / (1 - coherence * coherence) * count / power;
  }
};

/// Frequencies above `highest` are left out.
std::vector<BandSums> band_sums(const Patch& first, const Patch& second, const Vector& offset, const Vector& highest) {
  const Whole padded = fft_shape(first.size);
  const Eigen::ArrayXcf a = spectrum_of(detail_of(first, moving_window(first.size, offset), kBackgroundRadius), padded);
  const Eigen::ArrayXcf b =
      spectrum_of(detail_of(second, moving_window(first.size, -offset), kBackgroundRadius), padded);
  const auto frequency = [&](int axis, int64_t i) {
    return 2 * kHalfTurn * static_cast<double>(2 * i > padded[axis] ? i - padded[axis] : i) /
           static_cast<double>(padded[axis]);
  };
  const int64_t columns = padded[2] / 2 + 1;
  std::vector<Complex> turns(columns);
  for (int64_t x = 0; x < columns; ++x) turns[x] = std::polar(1.0, frequency(2, x) * offset[2]);
  std::vector<BandSums> bands(size_t{kRings} * kSlabs);
  for (int64_t row = 0; row < padded[0] * padded[1]; ++row) {
    Vector k(frequency(0, row / padded[1]), frequency(1, row % padded[1]), 0);
    const Complex row_turn = std::polar(1.0, k.dot(offset));
    const auto slab = static_cast<int>(std::abs(k[0]) / kHalfTurn * kSlabs);
    for (int64_t x = 0; x < columns; ++x) {
      k[2] = frequency(2, x);
      if (k.cwiseQuotient(highest).squaredNorm() >= 1) break;
      // Rings are narrow at low frequencies, where the signal falls fastest.
      const auto ring = static_cast<int>(std::sqrt(k.tail<2>().norm() / kHalfTurn) * kRings);
      BandSums& band = bands[slab * kRings + ring];
      const Complex own = a[row * columns + x], other = b[row * columns + x];
      // The column of frequency 0 holds each value twice.
      const double share = x == 0 ? 0.5 : 1;
      const Complex cross = share * own * std::conj(other) * row_turn * turns[x];
      band.count += share;
      band.first_power += share * std::norm(own);
      band.second_power += share * std::norm(other);
      band.cross += cross.real();
      band.slope += cross.imag() * k;
      band.bend += cross.real() * k * k.transpose();
    }
  }
  return bands;
}

}  // namespace

std::optional<Shift> fit_shift(const Layers& first, const Layers& second, const Vector& guess, const Vector& doubt) {
  Shift shift{guess, Square::Zero()};
  // Low frequencies lead until the high ones are within half a turn.
  Vector highest = (kHalfTurn / 1.5) * doubt.cwiseInverse();
  for (int round = 0; round < kRounds || highest.minCoeff() < 0.9 * kHalfTurn; ++round) {
    highest = highest.cwiseMin(0.9 * kHalfTurn);
    Vector slope = Vector::Zero();
    Square bend = Square::Zero();
    for (size_t layer = 0; layer < first.size(); ++layer) {
      const std::vector<BandSums> bands = band_sums(first[layer], second[layer], shift.offset, highest);
      double power = 0, count = 1;
      for (const BandSums& band : bands) {
        power += band.power();
        count += band.count;
      }
      for (const BandSums& band : bands) {
        const double weight = 2 * band.weight(kLeakage * power / count);
        slope += weight * band.slope;
        bend += weight * band.bend;
      }
    }
    const Eigen::SelfAdjointEigenSolver<Square> axes(bend);
    const Vector strengths = axes.eigenvalues().cwiseMax(0);
    shift.information = axes.eigenvectors() * strengths.asDiagonal() * axes.eigenvectors().transpose();
    const Vector damped = (strengths.array() + 0.1 / doubt.squaredNorm()).inverse();
    const Vector step = -axes.eigenvectors() * damped.asDiagonal() * axes.eigenvectors().transpose() * slope;
    shift.offset += step.cwiseMax(-doubt).cwiseMin(doubt);
    if (!((shift.offset - guess).cwiseAbs().array() <= 3 * doubt.array()).all()) return std::nullopt;
    if (highest.minCoeff() >= 0.9 * kHalfTurn && step.norm() < 0.005) break;
    highest *= 2;
  }
  return shift;
}

}  // namespace voxelmill::mosaic
