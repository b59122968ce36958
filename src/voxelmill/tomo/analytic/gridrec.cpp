// Fourier reconstruction. A filtered view, continued with period P, is Σ c[m] exp(2πi m s / P) in its position s. So
// the image is a sum of plane waves whose frequencies lie on lines through the origin, which gridding evaluates.
#include <algorithm>
#include <complex>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/analytic/ramp_filter.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"

namespace voxelmill {
namespace {

using std::numbers::pi;
using tomo::RampFilter;
using tomo::ScanGrid;
using tomo::Slab;
using Complex = std::complex<float>;

#include "voxelmill/tomo/analytic/gridrec_window.kernel"

struct Passes : Pointwise {
  static constexpr const char* kFile = "tomo/analytic/gridrec";
#include "voxelmill/tomo/analytic/gridrec.kernel"
};

/// Slices gridded at once on a GPU, so that the slower cells hide behind the others' work.
constexpr int64_t kBatch = 4;

Complex turn(double cycles) { return Complex(std::polar(1.0, 2 * pi * cycles)); }

/// What the transform needs along one axis of the image.
struct Axis {
  Axis(Queue& queue, int64_t length, int64_t side) {
    const double middle = static_cast<double>(length - 1) / 2, cells = static_cast<double>(side);
    std::vector<Complex> turns(side);
    for (int64_t k = 0; k < side; ++k)
      turns[k] = turn(-static_cast<double>(k < side / 2 ? k : k - side) * middle / cells);
    turns[side / 2] = 0;  // It stands for two frequencies, which the shift would turn opposite ways.
    constexpr int kNodes = 32;
    std::array<double, kNodes> window{};
    for (int node = 0; node < kNodes; ++node)
      window[node] = gridding_window((static_cast<float>(node) + 0.5F) * 2 / kNodes);
    std::vector<float> inverse(length);
    for (int64_t i = 0; i < (length + 1) / 2; ++i) {
      const std::complex<double> half = std::polar(1.0, 2 * pi * (static_cast<double>(i) - middle) / cells / kNodes);
      std::complex<double> wave = half;
      double transform = 0;
      for (int node = 0; node < kNodes; ++node, wave *= half * half)
        transform += window[node] * wave.real() * 4 / kNodes;
      inverse[i] = inverse[length - 1 - i] = static_cast<float>(cells / transform);
    }
    phases = queue.upload(turns);
    gains = queue.upload(inverse);
  }

  Array phases;  ///< For each cell: moves the first pixel to the origin.
  Array gains;   ///< For each pixel: undoes the window, and the inverse transform's scale.
};

struct Tables {
  RampFilter filter;
  Axis x, y;
  Array sample_gains, lines, line_views, sector_starts;
};

/// Adds one sample to the 4×4 cells around it. `band` holds the rows from `top` on, with a margin of four
/// cells all round.
void spread_sample(Complex sample, float x, float y, int top, float* band, int64_t pitch) {
  const float left = std::floor(x) - 1, upper = std::floor(y) - 1;
  std::array<float, 8> weights{left - x,  left + 1 - x,  left + 2 - x,  left + 3 - x,
                               upper - y, upper + 1 - y, upper + 2 - y, upper + 3 - y};
  for (float& weight : weights) weight = gridding_window(weight);
  std::array<float, 8> row{};
  for (size_t i = 0; i < 4; ++i) row[2 * i] = sample.real() * weights[i], row[2 * i + 1] = sample.imag() * weights[i];
  float* cells = band + 2 * ((static_cast<int>(upper) - top + 4) * pitch + static_cast<int>(left) + 4);
  for (size_t j = 0; j < 4; ++j, cells += 2 * pitch) {
    for (size_t i = 0; i < 8; ++i) cells[i] += row[i] * weights[4 + j];
  }
}

class Gridding : public tomo::Reconstruction {
 public:
  Gridding(const StagePtr& sinogram, const ScanGrid& scan_grid, const FbpOptions& options)
      : Reconstruction("gridrec", sinogram, scan_grid, options.grid.mask),
        options_(options),
        side_(good_fft_size(2 * std::max<int64_t>({scan_grid.width, scan_grid.height, 16}))) {
    // The margin keeps the image away from the jump where one period meets the next.
    const int64_t period =
        good_fft_size(static_cast<int64_t>(2 * scan_grid.corner_radius() * scan_grid.bins_per_pixel()) + 32);
    span_ = {static_cast<int>(std::lround(scan_grid.geometry.axis_bin()) - period / 2), static_cast<int>(period)};
  }

 private:
  int last() const { return span_.count / 2; }
  double cells_per_sample() const { return static_cast<double>(side_) * scan_grid().bins_per_pixel() / span_.count; }

  void set_up(Queue& queue, const Execution&) override {
    const Geometry& geometry = scan_grid().geometry;
    const Axis across(queue, scan_grid().width, side_);
    tables_ = std::make_unique<Tables>(
        Tables{RampFilter(queue, scan_grid(), options_, span_), across,
               scan_grid().height == scan_grid().width ? across : Axis(queue, scan_grid().height, side_)});
    // sinc² is the spectrum of the linear interpolation that fbp does.
    std::vector<Complex> gains(last() + 1);
    for (int m = 0; m <= last(); ++m) {
      const double frequency = static_cast<double>(m) / span_.count,
                   sinc = m == 0 ? 1 : std::sin(pi * frequency) / (pi * frequency);
      gains[m] = turn(frequency * (geometry.axis_bin() - span_.first)) * static_cast<float>(sinc * sinc / span_.count);
    }
    // Rows run down, so a view's line points along −θ.
    std::vector<std::pair<double, int>> directions;
    for (int view = 0; view < geometry.views(); ++view) {
      const double half_turns = -geometry.angles_deg[view] / 180;
      directions.emplace_back(half_turns - std::floor(half_turns), view);
    }
    std::sort(directions.begin(), directions.end());
    std::vector<float> lines;
    std::vector<int> views, starts(4 * directions.size());
    for (const auto& [direction, view] : directions) {
      const auto step = std::polar(cells_per_sample(), -radians(std::remainder(geometry.angles_deg[view], 360)));
      const auto inverse = [](double value) { return static_cast<float>(std::clamp(1 / value, -1e9, 1e9)); };
      lines.insert(lines.end(), {static_cast<float>(step.real()), static_cast<float>(step.imag()), inverse(step.real()),
                                 inverse(step.imag())});
      views.push_back(view);
    }
    for (size_t sector = 0, before = 0; sector < starts.size(); ++sector) {
      const double edge = static_cast<double>(sector) / static_cast<double>(starts.size());
      while (before < directions.size() && directions[before].first < edge) ++before;
      starts[sector] = static_cast<int>(before);
    }
    tables_->sample_gains = queue.upload(gains);
    tables_->lines = queue.upload(lines);
    tables_->line_views = queue.upload(views);
    tables_->sector_starts = queue.upload(starts);
  }

  Cost slab_cost(const Slab& slab) const override {
    const int64_t values = slab.rows * scan_grid().geometry.views() * (span_.count + 2), cells = side_ * (side_ + 2);
    return {8 * values + 4 * cells * (std::min(slab.slices, kBatch) + 1) +
                RampFilter::scratch_bytes(scan_grid(), options_, slab),
            1.5e-8 * static_cast<double>(values) + 3e-9 * static_cast<double>(cells * slab.slices)};
  }

  /// The CPU scatters, which takes each weight once, into bands of rows that belong to one thread each.
  void spread_band(const Complex* spectra, int64_t view_stride, Complex* cells, int top, int bottom) const {
    const int64_t columns = side_ / 2 + 1, pitch = columns + 8;
    std::vector<Complex> band((bottom - top + 8) * pitch);
    const auto edge = static_cast<float>(last() - 1);
    for (int64_t index = 0; index < scan_grid().geometry.views(); ++index) {
      const float* line = tables_->lines.data<float>() + 4 * index;
      const Complex* samples = spectra + tables_->line_views.data<int>()[index] * view_stride;
      const float x0 = -2 * line[2], x1 = static_cast<float>(columns + 1) * line[2];
      const float y0 = static_cast<float>(top - 2) * line[3], y1 = static_cast<float>(bottom + 1) * line[3];
      const float low = std::max({std::min(x0, x1), std::min(y0, y1), -edge});
      const float high = std::min({std::max(x0, x1), std::max(y0, y1), edge});
      if (low > high) continue;
      for (int m = static_cast<int>(std::ceil(low)); m <= static_cast<int>(std::floor(high)); ++m) {
        spread_sample(m < 0 ? std::conj(samples[-m]) : samples[m], static_cast<float>(m) * line[0],
                      static_cast<float>(m) * line[1], top, reinterpret_cast<float*>(band.data()), pitch);
      }
    }
    const auto times = [](Complex a, Complex b) {
      return Complex(a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real());
    };
    for (int ky = top; ky < bottom; ++ky) {
      const int64_t row = ky < 0 ? ky + side_ : ky;
      const Complex phase = tables_->y.phases.data<Complex>()[row], *x_phases = tables_->x.phases.data<Complex>();
      for (int64_t kx = 0; kx < columns; ++kx) {
        cells[row * columns + kx] = times(band[(ky - top + 4) * pitch + kx + 4], times(phase, x_phases[kx]));
      }
    }
  }

  /// Grids the slices of (views, slices, samples) from `first` on, as many as `cells` holds.
  void grid(Queue& queue, const Array& spectra, int64_t first, const Array& cells) const {
    const int64_t view_stride = spectra.shape(1) * spectra.shape(2);
    const Array rows = spectra.reshape({-1}).slice(0, first * spectra.shape(2), spectra.count());
    if (queue.on_cpu()) {
      return parallel_for(side_, 32, [&](int64_t from, int64_t to) {
        spread_band(rows.data<Complex>(), view_stride, cells.data<Complex>(), static_cast<int>(from - side_ / 2),
                    static_cast<int>(to - side_ / 2));
      });
    }
    const auto views = static_cast<int>(spectra.shape(0)), side = static_cast<int>(side_);
    const struct {
      int64_t view_stride;
      int views, sectors, side, last, near;
      float farthest;
    } polar{view_stride,
            views,
            static_cast<int>(tables_->sector_starts.count()),
            side,
            last(),
            std::clamp(views / 48, 2, side / 2),
            static_cast<float>(last() * cells_per_sample() + 3)};
    for (const bool near : {true, false}) {
      queue.launch(
          queue.kernel("tomo/analytic/gridrec_gather", "gather_spectra", {{"NEAR", near}}),
          near ? Grid::of_groups({polar.near, cells.shape(0), 2 * polar.near - 1}, {64})
               : Grid::of_groups({ceil_div(side_ / 2 + 1, 32), cells.shape(0), 2 * ceil_div(side_ / 2, 8)}, {256}),
          {rows, cells, tables_->lines, tables_->line_views, tables_->sector_starts, tables_->x.phases,
           tables_->y.phases, Bytes(polar)});
    }
  }

  void reconstruct(Queue& queue, const Slab& slab, const Array& sinogram, const Array& volume) const override {
    const int64_t views = sinogram.shape(0), height = scan_grid().height, width = scan_grid().width;
    const Array spectra = queue.empty(DType::kC64, {views, slab.rows, last() + 1});
    real_fft(queue, tables_->filter.apply(queue, slab, sinogram), spectra, 1);
    FOR_EACH_POINT(queue, Passes, shape_spectra, {last() + 1, slab.rows, views}, spectra, tables_->sample_gains,
                   last() + 1, slab.rows);
    const int64_t batch = queue.on_cpu() ? 1 : std::min(slab.slices, kBatch);
    const Array scratch = queue.empty(DType::kC64, {batch, side_, side_ / 2 + 1});
    const Array rows = queue.empty(DType::kF32, {height, side_});
    for (int64_t first = 0; first < slab.slices; first += batch) {
      const Array cells = scratch.slice(0, 0, std::min(batch, slab.slices - first));
      grid(queue, spectra, first, cells);
      inverse_fft(queue, cells, {1});
      for (int64_t slice = 0; slice < cells.shape(0); ++slice) {
        inverse_real_fft(queue, cells[slice].slice(0, 0, height), rows, 1);
        FOR_EACH_POINT(queue, Passes, unwindow_image, {width, height}, rows, volume[first + slice], tables_->x.gains,
                       tables_->y.gains, width, side_);
      }
    }
  }

  FbpOptions options_;
  int64_t side_;  // Of the grid of frequencies.
  tomo::Span span_;
  std::unique_ptr<Tables> tables_;
};

}  // namespace

StagePtr gridrec(const StagePtr& sinogram, const Geometry& geometry, const FbpOptions& options) {
  check_options(options);
  require(geometry.beam == Beam::kParallel, "gridrec needs a parallel beam; for any other use fbp");
  return std::make_shared<Gridding>(sinogram, ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid),
                                    options);
}

Image gridrec(const Image& sinogram, const Geometry& geometry, const FbpOptions& options, const Execution& execution) {
  return evaluate(gridrec(stage_of(sinogram), geometry, options), execution);
}

}  // namespace voxelmill
