#include "voxelmill/tomo/analytic/ramp_filter.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"

namespace voxelmill::tomo {
namespace {

using std::numbers::pi;

struct Weighing : Pointwise {
  static constexpr const char* kFile = "tomo/analytic/ramp_filter";
#include "voxelmill/tomo/analytic/ramp_filter.kernel"
};

/// Padded rows are made this many at a time, and so are still in cache for the transform.
constexpr int64_t kBatchBytes = 16 << 20;

int margin_of(const ScanGrid& scan_grid, const FbpOptions& options) {
  return static_cast<int>(std::lround(options.pad * scan_grid.geometry.bins));
}

/// The kernel of the band-limited ramp at a whole distance, and half a bin past one.
double ramp_at(int64_t k) { return k == 0 ? 0.25 : k % 2 == 0 ? 0 : -1 / (pi * pi * static_cast<double>(k * k)); }
double ramp_past(int64_t k) {
  const double phase = pi * (static_cast<double>(k) + 0.5);
  return ((k % 2 == 0 ? 1 : -1) - 1 / phase) / (2 * phase);
}

double kernel_at(FbpFilter filter, int64_t k) {
  switch (filter) {
    case FbpFilter::kSheppLogan:
      return 2 / (pi * pi * static_cast<double>(1 - 4 * k * k));
    case FbpFilter::kCosine:
      return (ramp_past(k - 1) + ramp_past(k)) / 2;
    case FbpFilter::kHann:
      return (ramp_at(k - 1) + 2 * ramp_at(k) + ramp_at(k + 1)) / 4;
    default:
      return ramp_at(k);
  }
}

/// The spectrum under which a zero-padded row of the bins `from` gives the bins `to` as its leading values.
Array response_of(Queue& queue, FbpFilter filter, const std::vector<float>& footprint, Span from, Span to) {
  const int64_t length = good_fft_size(int64_t{from.count} + to.count - 1);
  std::vector<float> kernel(length);
  for (int64_t lag = 1 - from.count; lag < to.count; ++lag) {
    double sum = 0;
    for (int64_t k = 1 - std::ssize(footprint); k < std::ssize(footprint); ++k)
      sum += footprint[std::abs(k)] * kernel_at(filter, lag + k + to.first - from.first);
    kernel[lag < 0 ? lag + length : lag] = static_cast<float>(sum);
  }
  // One line is not worth compiling a kernel for.
  const Array response = Array::empty(DType::kC64, {length / 2 + 1});
  real_fft(open_device("cpu").queue(), Array::borrow(kernel), response, 1);
  return queue.resident(response);
}

}  // namespace

std::vector<float> footprint_of(double bins_per_pixel) {
  if (bins_per_pixel < 1.501) return {1};
  std::vector<float> weights;
  for (int bin = 0; bin - 0.5 < bins_per_pixel / 2; ++bin)
    weights.push_back(static_cast<float>(std::min(bins_per_pixel / 2 - (bin - 0.5), 1.0) / bins_per_pixel));
  return weights;
}

RampFilter::RampFilter(Queue& queue, const ScanGrid& scan_grid, const FbpOptions& options, Span span,
                       const Redundancy& redundancy, bool transposed)
    : span_(span),
      margin_(margin_of(scan_grid, options)),
      center_(static_cast<float>(scan_grid.geometry.axis_bin())),
      center_row_(static_cast<float>(scan_grid.geometry.axis_row())) {
  const Geometry& geometry = scan_grid.geometry;
  const double distance = geometry.source_axis + geometry.axis_detector;
  slant_ = scan_grid.crosses_slices() ? static_cast<float>(std::pow(geometry.bin_size / distance, 2)) : 0;
  const Span padded{-margin_, geometry.bins + 2 * margin_};
  std::vector<float> bins;
  for (int at = padded.first; at < padded.first + padded.count; ++at) {
    const int bin = std::clamp(at, 0, geometry.bins - 1);
    const double fade = at == bin ? 1 : std::pow(std::cos(pi / 2 * (at - bin) / (margin_ + 1)), 2);
    const double obliquity = geometry.beam == Beam::kFan ? std::cos(geometry.fan_angle(bin)) : 1;
    bins.push_back(static_cast<float>(redundancy.bins[bin] * fade * obliquity * geometry.bins_per_length()));
  }
  view_weights_ = queue.upload(redundancy.views);
  bin_weights_ = queue.upload(bins);
  if (!redundancy.rays.empty()) ray_weights_ = queue.upload(redundancy.rays);
  response_ = response_of(queue, options.filter, footprint_of(scan_grid.bins_per_pixel()), transposed ? span : padded,
                          transposed ? padded : span);
}

int64_t RampFilter::scratch_bytes(const ScanGrid& scan_grid, const FbpOptions& options, const Slab& slab) {
  const int64_t view_bytes = 4 * slab.rows * (scan_grid.geometry.bins + 2 * margin_of(scan_grid, options));
  return std::min(view_bytes * scan_grid.geometry.views(), std::max(kBatchBytes, view_bytes));
}

void RampFilter::compile(EarlyCompile& early, Queue& queue) const {
  early.start(queue, Weighing::kFile);
  compile_fft_filter(early, queue, response_);
}

Array RampFilter::apply(Queue& queue, const Slab& slab, const Array& sinogram, int64_t first_view) const {
  const int64_t views = sinogram.shape(0), width = bin_weights_.count();
  const int64_t batch = std::clamp<int64_t>(kBatchBytes / (4 * slab.rows * width), 1, views);
  Array filtered = queue.empty(DType::kF32, {views, slab.rows, span_.count});
  const Array scratch = queue.empty(DType::kF32, {batch, slab.rows, width});
  for (int64_t first = 0; first < views; first += batch) {
    const int64_t end = std::min(first + batch, views);
    const Array padded = scratch.slice(0, 0, end - first);
    const Weighing::Padding padding{static_cast<int>(sinogram.shape(2)),
                                    margin_,
                                    static_cast<int>(slab.rows),
                                    static_cast<int>(slab.first_row),
                                    static_cast<int>(first_view + first),
                                    center_,
                                    center_row_,
                                    slant_};
    FOR_EACH_POINT(queue, Weighing, weigh_and_pad, {width, slab.rows, end - first}, sinogram.slice(0, first, end),
                   padded, view_weights_, bin_weights_, ray_weights_, padding);
    fft_filter(queue, padded, filtered.slice(0, first, end), response_);
  }
  return filtered;
}

void RampFilter::apply_transposed(Queue& queue, const Array& filtered, const Array& sinogram) const {
  const int64_t views = sinogram.shape(0), rows = sinogram.shape(1), bins = sinogram.shape(2);
  const Array padded = queue.empty(DType::kF32, {views, rows, bin_weights_.count()});
  fft_filter(queue, filtered, padded, response_);
  const Weighing::Padding padding{
      static_cast<int>(bins), margin_, static_cast<int>(rows), 0, 0, center_, center_row_, slant_};
  FOR_EACH_POINT(queue, Weighing, fold_and_weigh, {bins, rows, views}, padded, sinogram, view_weights_, bin_weights_,
                 ray_weights_, padding);
}

}  // namespace voxelmill::tomo
