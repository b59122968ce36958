#include "voxelmill/align/stitch/subpixel.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace voxelmill::mosaic {
namespace {

using Complex = std::complex<double>;
constexpr double kHalfTurn = std::numbers::pi;
constexpr double kHighest = 0.9 * kHalfTurn;
constexpr int kRounds = 10;
/// A fit stays within about this of its start, along a direction of which the patches tell nothing.
constexpr double kLoosestPx = 10;
/// The fit is linear while a patch is this many errors wide.
constexpr double kLinearWidths = 30;
/// The window spreads about this share of the power over all frequencies. It tells of the window, and not of the scene.
constexpr double kLeakage = 0.01;
constexpr int kBackgroundRadius = 6;
/// Bands within a plane, and along the depth.
constexpr int kRingsToHalfTurn = 12, kRings = 18, kSlabs = 4;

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
  Vector slope = Vector::Zero();    // Σ k Im C
  Square bend = Square::Zero();     // Σ k kᵀ Re C
  Square scatter = Square::Zero();  // Σ k kᵀ (Im C)², which is the variance of the slope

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

/// How frequencies are sorted into bands.
struct Banding {
  Vector highest;  ///< Those above it are left out.
  /// Takes a frequency within the plane to one whose length says how much of the scene is left there.
  Eigen::Matrix2d stretch = Eigen::Matrix2d::Identity();

  /// Makes the rings follow a scene that has finer detail in one direction, so that no ring mixes detail with noise.
  void follow(const Square& bend) {
    const Eigen::SelfAdjointEigenSolver<Eigen::Matrix2d> axes(bend.bottomRightCorner<2, 2>());
    const double strong = axes.eigenvalues()[1], weak = std::max(axes.eigenvalues()[0], strong / 100);
    if (strong > 0)
      stretch = Eigen::Vector2d(std::sqrt(strong / weak), 1).asDiagonal() * axes.eigenvectors().transpose();
  }

  /// Rings are narrow at low frequencies, where the signal falls fastest.
  int ring_of(const Vector& k) const {
    return std::min(static_cast<int>(std::sqrt((stretch * k.tail<2>()).norm() / kHalfTurn) * kRingsToHalfTurn),
                    kRings - 1);
  }
};

std::vector<BandSums> band_sums(const Patch& first, const Patch& second, const Vector& offset, const Banding& banding) {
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
      if (k.cwiseQuotient(banding.highest).squaredNorm() >= 1) break;
      BandSums& band = bands[slab * kRings + banding.ring_of(k)];
      const Complex own = a[row * columns + x], other = b[row * columns + x];
      // The column of frequency 0 holds each value twice.
      const double share = x == 0 ? 0.5 : 1;
      const Complex cross = share * own * std::conj(other) * row_turn * turns[x];
      band.count += share;
      band.first_power += share * std::norm(own);
      band.second_power += share * std::norm(other);
      band.cross += cross.real();
      band.slope += cross.imag() * k;
      const Square outer = k * k.transpose();
      band.bend += cross.real() * outer;
      band.scatter += cross.imag() * cross.imag() / share * outer;
    }
  }
  return bands;
}

/// The weighted sums of all layers and bands at one offset.
class PhaseFit {
 public:
  PhaseFit(const Layers& first, const Layers& second, const Vector& offset, const Banding& banding)
      : first_(first), second_(second), offset_(offset), banding_(banding) {
    for (size_t layer = 0; layer < first.size(); ++layer) {
      const std::vector<BandSums> bands = band_sums(first[layer], second[layer], offset, banding);
      double power = 0, count = 1;
      for (const BandSums& band : bands) {
        power += band.power();
        count += band.count;
      }
      for (const BandSums& band : bands) {
        const double weight = weights_.emplace_back(2 * band.weight(kLeakage * power / count));
        slope += weight * band.slope;
        bend += weight * band.bend;
        scatter += weight * weight * band.scatter;
      }
    }
  }

  /// How the slope answers to the offset. Unlike `bend` it leaves out the window's own edges, which move along and so
  /// hold nothing in place. Along fibres that cross a narrow overlap, they are nearly all of `bend`.
  Square response() const {
    constexpr double kStepPx = 0.1;
    Square changes = Square::Zero();
    for (int axis = 0; axis < 3; ++axis) {
      if (first_[0].size[axis] > 1)
        changes.col(axis) = (slope_at(offset_ + kStepPx * Vector::Unit(axis)) - slope) / kStepPx;
    }
    return (changes + changes.transpose()) / 2;
  }

  Vector slope = Vector::Zero();
  Square bend = Square::Zero(), scatter = Square::Zero();

 private:
  Vector slope_at(const Vector& offset) const {
    Vector sum = Vector::Zero();
    auto weight = weights_.begin();
    for (size_t layer = 0; layer < first_.size(); ++layer) {
      for (const BandSums& band : band_sums(first_[layer], second_[layer], offset, banding_))
        sum += *weight++ * band.slope;
    }
    return sum;
  }

  const Layers &first_, &second_;
  Vector offset_;
  Banding banding_;
  std::vector<double> weights_;
};

Square positive_part(const Square& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Square> axes(symmetric);
  return axes.eigenvectors() * axes.eigenvalues().cwiseMax(0).asDiagonal() * axes.eigenvectors().transpose();
}

/// Low frequencies lead until the high ones are within half a turn.
std::optional<Vector> approach(const Layers& first, const Layers& second, const Vector& guess, const Vector& doubt,
                               Banding& banding) {
  Vector offset = guess, highest = (kHalfTurn / 1.5) * doubt.cwiseInverse();
  for (; highest.minCoeff() < 2 * kHighest; highest *= 2) {
    banding.highest = highest.cwiseMin(kHighest);
    const PhaseFit fit(first, second, offset, banding);
    banding.follow(fit.bend);
    const Square damped = positive_part(fit.bend) + 0.1 / doubt.squaredNorm() * Square::Identity();
    offset -= damped.ldlt().solve(fit.slope).cwiseMax(-doubt).cwiseMin(doubt);
    if (!((offset - guess).cwiseAbs().array() <= 3 * doubt.array()).all()) return std::nullopt;
  }
  return offset;
}

}  // namespace

std::optional<Shift> fit_shift(const Layers& first, const Layers& second, const Vector& guess, const Vector& doubt) {
  Banding banding;
  const std::optional<Vector> start = approach(first, second, guess, doubt, banding);
  if (!start) return std::nullopt;
  const Square tether = Square::Identity() / (kLoosestPx * kLoosestPx);
  const Vector reach = (3 * doubt).cwiseMax(as_vector(first[0].size) / 2);
  Shift shift{*start, Square::Zero()};
  Square response;
  Vector step = Vector::Constant(INFINITY);
  for (int round = 0; round < kRounds; ++round) {
    const PhaseFit fit(first, second, shift.offset, banding);
    if (step.norm() > 0.2) response = positive_part(fit.response());
    // Noise where the scene has no detail shakes the slope, and adds nothing to its response.
    const Square variance = response + positive_part(fit.scatter - response) + 1e-9 * Square::Identity();
    shift.information = response * variance.ldlt().solve(response);
    step = -(response + tether).ldlt().solve(fit.slope + tether * (shift.offset - *start));
    shift.offset += step / std::max(step.norm() / 2, 1.0);
    if (!((shift.offset - guess).cwiseAbs().array() <= reach.array()).all()) return std::nullopt;
    if (step.norm() < 0.005) break;
  }
  // What a fit that has not settled still has to go counts as an error.
  const Vector pull = shift.information * step;
  shift.information -= pull * pull.transpose() / (1 + step.dot(pull));
  // An error that is no small share of the patch changes what the two have in common, and grows beyond the linear one.
  Square narrowness = (kLinearWidths * as_vector(first[0].size).cwiseInverse()).cwiseAbs2().asDiagonal();
  narrowness(0, 0) = 1e-9;
  shift.information *= (shift.information + narrowness).ldlt().solve(shift.information).eval();
  return shift;
}

}  // namespace voxelmill::mosaic
