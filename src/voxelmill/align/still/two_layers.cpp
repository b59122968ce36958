#include "voxelmill/align/still/two_layers.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/align/pair/spectrum.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"

namespace voxelmill {
namespace {

using Wave = std::complex<float>;
using Shifts = std::vector<Point>;

float power_of(Wave a) { return a.real() * a.real() + a.imag() * a.imag(); }

Shifts scaled(Shifts shifts, double factor) {
  for (Point& shift : shifts) shift = {shift.x * factor, shift.y * factor};
  return shifts;
}

double spread_of(const Shifts& shifts) {
  double squares = 0;
  for (const Point one : shifts) {
    for (const Point other : shifts) squares += std::pow(one.x - other.x, 2) + std::pow(one.y - other.y, 2);
  }
  return std::sqrt(squares / 2) / static_cast<double>(shifts.size());
}

/// The spectra of the frames less their mean, at the frequencies that vary by more than noise.
class Changes {
 public:
  explicit Changes(const Array& images)
      : count_(images.shape(0)), canvas_{good_fft_size(images.shape(1)), good_fft_size(images.shape(2))} {
    const int64_t pixels = images.count() / count_;
    std::vector<float> mean(pixels);
    for (int64_t n = 0; n < images.count(); ++n)
      mean[n % pixels] += images.data<float>()[n] / static_cast<float>(count_);
    std::vector<Spectrum> spectra;
    const Array change = Array::empty(DType::kF32, images[0].shape()), canvas = Array::zeros(DType::kF32, canvas_);
    for (int64_t t = 0; t < count_; ++t) {
      std::transform(mean.begin(), mean.end(), images[t].data<float>(), change.data<float>(),
                     [](float usual, float own) { return own - usual; });
      open_device("cpu").queue().copy(windowed(change, 0.2), canvas.view(Box::whole(change.shape())));
      spectra.emplace_back(canvas);
    }
    select_frequencies(spectra);
  }

  bool is_empty() const { return frequencies_.size() < 8; }
  double excess() const { return excess_; }

  /// The weighted power, beyond noise, that a layer with these shifts accounts for. `steps` gets a Newton step for
  /// each, and `misfits` what is left of each.
  double explained(const Shifts& shifts, Shifts* steps = nullptr, std::vector<double>* misfits = nullptr) const {
    check_cancelled();
    const std::vector<Wave> across = phases(shifts, &Point::x, canvas_[1]),
                            down = phases(shifts, &Point::y, canvas_[0]);
    std::vector<Wave> phase(count_);
    Shifts pulls(count_);
    double sum = 0, xx = 0, xy = 0, yy = 0;
    for (size_t f = 0; f < frequencies_.size(); ++f) {
      const Frequency& at = frequencies_[f];
      const Wave* values = &values_[f * count_];
      Wave mean, projected;
      for (int64_t t = 0; t < count_; ++t) {
        phase[t] = times_conjugate(across[at.column * count_ + t], std::conj(down[at.row * count_ + t]));
        mean += phase[t];
        projected += times_conjugate(values[t], phase[t]);
      }
      mean /= static_cast<float>(count_);
      const float length = static_cast<float>(count_) * (1.0001F - power_of(mean));
      sum += at.weight * (power_of(projected) / length - noise_);
      if (steps == nullptr) continue;
      const Wave layer = projected / length;
      for (int64_t t = 0; t < count_; ++t) {
        const Wave rest = values[t] - times_conjugate(layer, std::conj(phase[t] - mean));
        if (misfits != nullptr) (*misfits)[t] += at.weight * power_of(rest);
        const float pull = -at.weight * times_conjugate(times_conjugate(rest, layer), phase[t]).imag();
        pulls[t] = {pulls[t].x + pull * at.kx, pulls[t].y + pull * at.ky};
      }
      const double stiffness = at.weight * power_of(layer);
      xx += stiffness * at.kx * at.kx;
      xy += stiffness * at.kx * at.ky;
      yy += stiffness * at.ky * at.ky;
    }
    if (steps != nullptr) {
      const double determinant = xx * yy - xy * xy + 1e-60;
      for (Point& pull : pulls)
        pull = {(yy * pull.x - xy * pull.y) / determinant, (xx * pull.y - xy * pull.x) / determinant};
      *steps = pulls;
    }
    return sum;
  }

  /// Places each frame where it best matches those that have been placed, in order and then once more.
  Shifts by_correlation() const {
    Shifts shifts(count_);
    const Array product = Array::empty(DType::kC64, half_spectrum_shape(canvas_)),
                surface = Array::empty(DType::kF32, canvas_);
    for (int64_t turn = 1; turn < 2 * count_; ++turn) {
      const std::vector<Wave> across = phases(shifts, &Point::x, canvas_[1]),
                              down = phases(shifts, &Point::y, canvas_[0]);
      const int64_t t = turn % count_;
      std::fill_n(product.data<Wave>(), product.count(), Wave());
      for (size_t f = 0; f < frequencies_.size(); ++f) {
        const Frequency& at = frequencies_[f];
        Wave others;
        for (int64_t s = 0; s < std::min(turn, count_); ++s) {
          if (s != t)
            others += times_conjugate(times_conjugate(values_[f * count_ + s], across[at.column * count_ + s]),
                                      down[at.row * count_ + s]);
        }
        product.data<Wave>()[at.row * product.shape(1) + at.column] =
            at.weight * times_conjugate(values_[f * count_ + t], others);
      }
      inverse_real_fft(open_device("cpu").queue(), product, surface, 2);
      const float* heights = surface.data<float>();
      const int64_t peak = std::max_element(heights, heights + surface.count()) - heights;
      shifts[t] = {signed_index(peak % canvas_[1], canvas_[1]), signed_index(peak / canvas_[1], canvas_[0])};
    }
    return shifts;
  }

  /// By how much `explained` falls when a parameter is one standard error off.
  double chance(double explained) const {
    double weights = 0, squares = 0;
    for (const Frequency& at : frequencies_) {
      weights += at.weight;
      squares += at.weight * at.weight;
    }
    const double misfit = std::max(excess_ - explained, 0.0) / static_cast<double>(count_ - 2);
    // Misfit is not spread evenly as noise is: it is given the weight of a few frequencies.
    return noise_ * squares / weights + misfit / 30;
  }

  /// What shifts that are fitted to noise alone can account for, with a margin.
  double most_by_chance() const {
    double squares = 0;
    for (const Frequency& at : frequencies_) squares += at.weight * at.weight;
    return 6 * noise_ * std::sqrt(squares) + 10 * static_cast<double>(count_) * chance(excess_);
  }

 private:
  struct Frequency {
    int64_t row, column;
    float kx, ky, weight;
  };

  static double signed_index(int64_t index, int64_t length) {
    return static_cast<double>(2 * index > length ? index - length : index);
  }
  static double radians(int64_t index, int64_t length) {
    return 2 * std::numbers::pi * signed_index(index, length) / static_cast<double>(length);
  }

  /// What each shift does to each frequency along one axis.
  std::vector<Wave> phases(const Shifts& shifts, double Point::*axis, int64_t length) const {
    std::vector<Wave> table;
    for (int64_t i = 0; i < length; ++i) {
      for (const Point& shift : shifts)
        table.push_back(std::polar(1.0F, static_cast<float>(-radians(i, length) * shift.*axis)));
    }
    return table;
  }

  void select_frequencies(const std::vector<Spectrum>& spectra) {
    constexpr int kRings = 32;
    const int64_t columns = spectra[0].data.shape(1), all = spectra[0].data.count();
    const auto frequency_at = [&](int64_t n) {
      return Frequency{n / columns, n % columns, static_cast<float>(radians(n % columns, canvas_[1])),
                       static_cast<float>(radians(n / columns, canvas_[0])), 0};
    };
    const auto ring_of = [](const Frequency& at) {
      return std::min(static_cast<int>(10 * std::hypot(at.kx, at.ky)), kRings - 1);
    };
    std::array<double, kRings> powers{}, counts{};
    for (int64_t n = 0; n < all; ++n) {
      const int ring = ring_of(frequency_at(n));
      for (const Spectrum& spectrum : spectra) powers[ring] += power_of(spectrum.values()[n]);
      counts[ring] += static_cast<double>(count_ - 1);
    }
    // Halving damps the noise at the highest frequencies, so it is read a little above those that are used.
    noise_ = static_cast<float>(powers[18] / counts[18]);
    for (int64_t n = 0; n < all; ++n) {
      Frequency at = frequency_at(n);
      const int ring = ring_of(at);
      const double power = powers[ring] / counts[ring],
                   signal = 1 - noise_ * (1.1 + 3 / std::sqrt(counts[ring])) / power;
      if (ring >= 15 || !(signal > 0)) continue;
      // Half whitened. The lowest frequencies are mostly the window's own.
      const double k_squared = at.kx * at.kx + at.ky * at.ky;
      at.weight = static_cast<float>(signal / std::sqrt(power) * k_squared / (k_squared + 0.02));
      frequencies_.push_back(at);
      for (const Spectrum& spectrum : spectra) {
        values_.push_back(spectrum.values()[n]);
        excess_ += at.weight * power_of(values_.back());
      }
      excess_ -= 1.0 * at.weight * noise_ * static_cast<double>(count_ - 1);
    }
  }

  int64_t count_;
  Shape canvas_;
  std::vector<Frequency> frequencies_;
  std::vector<Wave> values_;  // For each frequency, each frame's.
  float noise_ = 0;
  double excess_ = 0;
};

/// Newton steps hardly change the common scale, so that is searched between them.
double improve(const Changes& changes, Shifts& shifts) {
  double best = 0, stride = 1.3;
  for (int round = 0; round < 12; ++round) {
    Shifts steps;
    best = changes.explained(shifts, &steps);
    Shifts stepped = shifts;
    for (size_t t = 0; t < shifts.size(); ++t)
      stepped[t] = {shifts[t].x + std::clamp(steps[t].x, -1.0, 1.0), shifts[t].y + std::clamp(steps[t].y, -1.0, 1.0)};
    const auto take_if_better = [&](const Shifts& other) {
      const double explained = changes.explained(other);
      if (!(explained > best)) return false;
      best = explained;
      shifts = other;
      return true;
    };
    take_if_better(stepped);
    if (!take_if_better(scaled(shifts, stride)) && !take_if_better(scaled(shifts, 1 / stride)))
      stride = std::sqrt(stride);
  }
  return best;
}

}  // namespace

LayerShifts fit_two_layers(const Thumbnails& thumbnails, const Findings& pinned) {
  const Changes changes(thumbnails.pixels());
  if (changes.is_empty() || !(changes.excess() > 0)) return {};
  const double spacing = thumbnails.to_frame()[0];
  const Point centre = Extent(thumbnails.pixels().shape(1), thumbnails.pixels().shape(2)).centre();
  Shifts slight;
  for (const int64_t index : thumbnails.indices()) {
    const Finding& found = pinned.at(index);
    const Point moved =
        found.ok ? (thumbnails.to_frame().inverse() * found.matrix * thumbnails.to_frame())(centre) : centre;
    slight.push_back({moved.x - centre.x, moved.y - centre.y});
  }
  std::vector<Shifts> multiples{slight};
  for (const double spread : {0.5, 1.0, 2.0, 4.0})
    multiples.push_back(scaled(slight, spread / (spread_of(slight) + 1e-9)));
  Shifts shifts = std::ranges::max(multiples, {}, [&](const Shifts& one) { return changes.explained(one); });
  double best = improve(changes, shifts);
  // Free to go anywhere, these shifts make more of chance than the slight ones do.
  Shifts correlated = changes.by_correlation();
  if (const double explained = improve(changes, correlated); explained > best + changes.most_by_chance()) {
    best = explained;
    shifts = correlated;
  }
  if (best < changes.most_by_chance()) return {};
  // A fall this far off is the square of the number of standard errors, in units of chance.
  const double fall = best - (changes.explained(scaled(shifts, 1.1)) + changes.explained(scaled(shifts, 1 / 1.1))) / 2;
  Shifts steps;
  std::vector<double> misfits(shifts.size());
  changes.explained(shifts, &steps, &misfits);
  std::vector<bool> fits(shifts.size());
  std::transform(misfits.begin(), misfits.end(), fits.begin(),
                 [limit = 2.5 * quantile(misfits, 0.5) +
                          0.15 * best / static_cast<double>(shifts.size())](double misfit) { return misfit < limit; });
  return {scaled(shifts, spacing), fits, best / changes.excess(),
          fall > 0 ? 0.1 * std::sqrt(changes.chance(best) / fall) : INFINITY};
}

}  // namespace voxelmill
