#include "voxelmill/tomo/geometry/seam.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

using std::numbers::pi;
using Amplitude = std::complex<double>;

/// Whether the sample reaches well past the part of the detector that has a mirror image.
bool is_cut_off(const std::vector<Projection>& bands, double center, double radius) {
  double ends = 0, peaks = 0;
  for (const Projection& line : bands) {
    ends += (line[std::lround(center - radius)] + line[std::lround(center + radius)]) / 2;
    peaks += std::ranges::max(line);
  }
  return ends > 0.3 * peaks;
}

/// For a sample wider than the detector, less their straight trend, which shows the window's place and not the axis's.
std::vector<float> windowed_slopes(const Projection& line, const std::vector<double>& window, double center,
                                   bool is_wider) {
  std::vector<float> slopes(line.size());
  double weight = 0, sum = 0, inertia = 0, moment = 0;
  for (size_t bin = 1; bin + 1 < line.size(); ++bin) {
    const double u = static_cast<double>(bin) - center, slope = slopes[bin] = line[bin + 1] - line[bin - 1];
    weight += window[bin], sum += window[bin] * slope;
    inertia += window[bin] * u * u, moment += window[bin] * u * slope;
  }
  for (size_t bin = 0; bin < line.size(); ++bin) {
    const double trend =
        is_wider && inertia > 0 ? sum / weight + moment / inertia * (static_cast<double>(bin) - center) : 0;
    slopes[bin] = static_cast<float>(window[bin] * (slopes[bin] - trend));
  }
  return slopes;
}

/// The spectra of the slopes of the views on both sides of the seam, under a window that is symmetric about the centre.
/// The first half of the views are the scan's first, and the second half its last.
struct SeamSpectra {
  SeamSpectra(Bands& source, const Directions& scan, const Geometry& geometry, int64_t each_side)
      : length(good_fft_size(geometry.bins)) {
    const double center = geometry.axis_bin();
    radius = std::min(center, geometry.bins - 1 - center);
    is_wider = is_cut_off(source.projections_at(scan.first, scan, geometry), center, radius);
    std::vector<double> window(geometry.bins);
    for (int bin = 1; bin + 1 < geometry.bins; ++bin)
      window[bin] = std::pow(std::sin(pi / 2 * std::clamp(8 * (1 - std::abs(bin - center) / radius), 0.0, 1.0)), 2);
    std::vector<float> slopes;
    for (int64_t view = 0; view < 2 * each_side; ++view) {
      const double inwards = static_cast<double>(view % each_side) * scan.step;
      const double direction = view < each_side ? scan.first + inwards : scan.last - inwards;
      angles.push_back(radians(view < each_side ? direction : direction - 180));
      for (const Projection& line : source.projections_at(direction, scan, geometry)) {
        const std::vector<float> own = windowed_slopes(line, window, center, is_wider);
        slopes.insert(slopes.end(), own.begin(), own.end());
        slopes.resize(slopes.size() + length - own.size());
      }
    }
    bands = std::ssize(slopes) / length / (2 * each_side);
    Queue& cpu = open_device("cpu").queue();
    spectra = Array::empty(DType::kC64, {2 * each_side * bands, length / 2 + 1});
    real_fft(cpu, cpu.upload(slopes).reshape({-1, length}), spectra, 1);
  }

  int64_t views() const { return std::ssize(angles); }
  Amplitude at(int64_t view, int64_t band, int64_t k) const {
    return spectra.data<std::complex<float>>()[(view * bands + band) * (length / 2 + 1) + k];
  }

  void move_back(int64_t view, double bins) const {
    for (int64_t k = 0; k <= length / 2; ++k) {
      const std::complex<float> turn(
          std::polar(1.0, 2 * pi * bins * static_cast<double>(k) / static_cast<double>(length)));
      for (int64_t band = 0; band < bands; ++band)
        spectra.data<std::complex<float>>()[(view * bands + band) * (length / 2 + 1) + k] *= turn;
    }
  }

  int64_t length, bands = 0;
  double radius = 0;
  bool is_wider = false;
  std::vector<double> angles;
  Array spectra;
};

/// The x within `reach` of `middle` at which the sum over k of Re(terms[k] · e^(i x k · rate)) is highest, and that
/// sum.
std::pair<double, double> highest_of(const std::vector<Amplitude>& terms, double rate, double middle, double reach) {
  const auto sum_at = [&](double x) {
    const Amplitude turn = std::polar(1.0, rate * x);
    Amplitude sum = 0;
    for (auto term = terms.rbegin(); term != terms.rend(); ++term) sum = sum * turn + *term;
    return sum.real();
  };
  double best = middle, most = sum_at(best);
  for (const double span : {reach, reach / 40}) {
    const double around = best;
    for (int step = -50; step <= 50; ++step) {
      const double x = around + span * step / 50, own = sum_at(x);
      if (own > most) most = own, best = x;
    }
  }
  return {best, most};
}

/// By how many bins each view of one side lies off the straight course of the first `straight` ones. None unless they
/// are clear enough to be followed, and shake by over 0.15 bins, or 0.5 where parts of the sample come and go.
std::vector<double> shakes_of(const SeamSpectra& seam, int64_t first, int64_t straight) {
  if (straight < 6) return {};
  const double rate = 2 * pi / static_cast<double>(seam.length);
  std::vector<double> places{0}, likenesses;
  for (int64_t view = first + 1; view < first + seam.views() / 2; ++view) {
    std::vector<Amplitude> products(seam.length / 4);
    double energy = 0;
    for (int64_t k = 0; k < std::ssize(products); ++k) {
      const double blur = std::exp(-std::pow(2 * rate * static_cast<double>(k), 2));
      for (int64_t band = 0; band < seam.bands; ++band) {
        const Amplitude own = seam.at(view, band, k), before = seam.at(view - 1, band, k);
        products[k] += blur * own * std::conj(before);
        energy += blur * (std::norm(own) + std::norm(before)) / 2;
      }
    }
    const auto [step, product] = highest_of(products, rate, 0, 12);
    places.push_back(places.back() + step);
    likenesses.push_back(product / energy);
  }
  const double least = seam.is_wider ? 0.5 : 0.15;
  if (!(median_of(likenesses) > 0.7 && spread_of(steps_of(steps_of(places))) > least * std::sqrt(6.0))) return {};
  const auto count = static_cast<double>(straight);
  double mean = 0, slope = 0;
  for (int64_t i = 0; i < straight; ++i) {
    mean += places[i] / count;
    slope += places[i] * 12 * (static_cast<double>(i) - (count - 1) / 2) / (count * (count * count - 1));
  }
  for (size_t i = 0; i < places.size(); ++i) places[i] -= mean + slope * (static_cast<double>(i) - (count - 1) / 2);
  return places;
}

/// In place, for a positive definite matrix by rows.
void invert(std::vector<double>& matrix, int64_t size) {
  for (int64_t pivot = 0; pivot < size; ++pivot) {
    double* own = matrix.data() + pivot * size;
    const double scale = 1 / std::exchange(own[pivot], 1.0);
    for (int64_t column = 0; column < size; ++column) own[column] *= scale;
    for (int64_t row = 0; row < size; ++row) {
      if (row == pivot) continue;
      double* other = matrix.data() + row * size;
      const double factor = std::exchange(other[pivot], 0.0);
      for (int64_t column = 0; column < size; ++column) other[column] -= factor * own[column];
    }
  }
}

/// The views' covariance at the frequencies from `first` up to `end`, for a sample that reaches `depth` bins from the
/// axis. Empty if they hold nothing.
std::vector<double> covariance_of(const SeamSpectra& seam, double depth, int64_t first, int64_t end) {
  const int64_t views = seam.views();
  double power = 0, noise = 0, count = 0;
  for (int64_t view = 1; view + 1 < views; ++view) {
    if (view == views / 2 - 1 || view == views / 2) continue;
    for (int64_t band = 0; band < seam.bands; ++band) {
      for (int64_t k = first; k < end; ++k) {
        const Amplitude own = seam.at(view, band, k);
        noise += std::norm(seam.at(view - 1, band, k) - 2.0 * own + seam.at(view + 1, band, k)) / 6;
        power += std::norm(own), count += 1;
      }
    }
  }
  if (!(power > 0)) return {};
  const double signal = std::max(power - noise, 0.01 * power) / count;
  const double cycles = static_cast<double>(first + end - 1) / 2 / static_cast<double>(seam.length);
  std::vector<double> matrix(views * views);
  for (int64_t row = 0; row < views; ++row) {
    for (int64_t column = 0; column < views; ++column) {
      const double x = 4 * pi * cycles * depth * std::sin((seam.angles[row] - seam.angles[column]) / 2);
      matrix[row * views + column] = signal * (std::abs(x) < 1e-6 ? 1 : 2 * j1(x) / x);
    }
    matrix[row * views + row] += noise / count + 1e-3 * signal;
  }
  return matrix;
}

/// The part of the log-likelihood that depends on the centre c is the sum over k of Re(result[k] · e^(4πi c k /
/// length)).
std::vector<Amplitude> agreement_of(const SeamSpectra& seam, double depth) {
  const int64_t views = seam.views(), side = views / 2;
  std::vector<Amplitude> agreement(seam.length / 4);
  Shape starts{1};
  while (starts.back() < std::ssize(agreement))
    starts.push_back(std::min(starts.back() + starts.back() / 8 + 1, std::ssize(agreement)));
  parallel_for(std::ssize(starts) - 1, 1, [&](int64_t group, int64_t) {
    std::vector<double> precision = covariance_of(seam, depth, starts[group], starts[group + 1]);
    if (precision.empty()) return;
    invert(precision, views);
    for (int64_t k = starts[group]; k < starts[group + 1]; ++k) {
      for (int64_t band = 0; band < seam.bands; ++band) {
        for (int64_t front = 0; front < side; ++front) {
          Amplitude backs = 0;
          for (int64_t back = side; back < views; ++back)
            backs += precision[front * views + back] * seam.at(back, band, k);
          agreement[k] += seam.at(front, band, k) * backs;
        }
      }
    }
  });
  return agreement;
}

}  // namespace

double center_at_seam(Bands& bands, const Directions& scan, const Geometry& geometry, double reach) {
  const int64_t each_side = scan.views_at_seam();
  if (each_side < 4) return geometry.axis_bin();
  const SeamSpectra seam(bands, scan, geometry, each_side);
  // Over 12° the sample's mean movement is straight enough.
  const int64_t straight = std::min(each_side, static_cast<int64_t>(12 / scan.step));
  bool shakes_at_all = false;
  for (const int64_t first : {int64_t{0}, each_side}) {
    const std::vector<double> shakes = shakes_of(seam, first, straight);
    shakes_at_all = shakes_at_all || !shakes.empty();
    for (size_t i = 0; i < shakes.size(); ++i) seam.move_back(first + static_cast<int64_t>(i), shakes[i]);
  }
  // What passes through from outside the window is modelled only roughly, which is worth it only against shaking.
  if (seam.is_wider && !shakes_at_all) return geometry.axis_bin();
  return highest_of(agreement_of(seam, (seam.is_wider ? 3 : 1.2) * seam.radius),
                    4 * pi / static_cast<double>(seam.length), geometry.axis_bin(), reach)
      .first;
}

}  // namespace voxelmill::tomo
