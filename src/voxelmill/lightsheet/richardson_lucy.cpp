// Between two convolutions the image is held as the spectra of its rows. One pass transforms a row back, divides or
// multiplies, mirrors its ends and transforms it forward again, so the padded image itself never exists.
#include "voxelmill/lightsheet/richardson_lucy.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/fft/fft_simd.hpp"
#include "voxelmill/lightsheet/richardson_lucy_simd.hpp"

namespace voxelmill {
namespace {

/// Spectra of rows start on multiples of 64 bytes.
int64_t pitch_of(int64_t padded_width) { return round_up(padded_width / 2 + 1, 8); }

/// Frames are done several at once, as the planes of a volume that are neither padded nor transformed.
int64_t frames_at_once(const Shape& image, int64_t count) {
  return image.size() == 3 ? 1 : std::clamp<int64_t>((int64_t{1} << 24) / element_count(image), 1, count);
}

/// Along (z, y, x). The image is at the start of each padded axis; its mirror images follow it and end the axis.
struct Padding {
  std::array<int32_t, 3> size, padded, radius;
  int32_t pitch;

  /// The position in the image that `index` repeats, or -1 if it is too far from the image to matter.
  int64_t source(int axis, int64_t index) const {
    if (index < size[axis]) return index;
    if (index < size[axis] + radius[axis]) return 2 * size[axis] - 1 - index;
    return index >= padded[axis] - radius[axis] ? padded[axis] - 1 - index : -1;
  }
};

/// The spectrum of the PSF with its origin at index 0. `spare` is a spectrum of at least that size.
Array transfer_function(Queue& queue, const Array& psf, const Shape& padded, const Array& spare) {
  Shape shape = padded;
  shape.back() = pitch_of(padded.back());
  Array result = queue.zeros(DType::kC64, shape);
  const Array real = result.reinterpret(DType::kF32, padded), resident = queue.resident(psf);
  for (int corner = 0; corner < 1 << psf.ndim(); ++corner) {
    Array from = resident, to = real;
    for (int axis = 0; axis < psf.ndim(); ++axis) {
      const int64_t length = psf.shape(axis), origin = length / 2;
      const bool before = (corner >> axis) % 2 == 1;
      from = before ? from.slice(axis, 0, origin) : from.slice(axis, origin, length);
      to = before ? to.slice(axis, padded[axis] - origin, padded[axis]) : to.slice(axis, 0, length - origin);
    }
    queue.copy(from, to);
  }
  const Array tight = spare.reinterpret(DType::kC64, half_spectrum_shape(padded));
  real_fft(queue, real, tight, psf.ndim());
  queue.zero(result);
  queue.copy(tight, result.slice(-1, 0, tight.shape(-1)));
  return result;
}

struct Solver {
  Queue& queue;
  Padding padding;
  Array data, estimate, spectra;
  float least_share;
  /// Either may be none. See RowExtras.
  Array coverage, previous;
  float momentum = 0;

  RowExtras extras_at(int64_t at) const {
    return {coverage ? coverage.data<float>() + at : nullptr, previous ? previous.data<float>() + at : nullptr,
            momentum};
  }

  void update_rows_on_cpu(RowUpdate update) const {
    const int64_t height = padding.size[1], width = padding.size[2], length = padding.padded[2];
    const int64_t bands = ceil_div(height, kMostLanes), pitch = 2 * int64_t{padding.pitch};
    const FftPlan& plan = fft_plan(queue, length / 2);
    parallel_for(padding.size[0] * bands, ceil_div(4096, length), [&](int64_t from, int64_t to) {
      const Array scratch = Array::empty(DType::kF32, {kMostLanes, length});
      for (int64_t band = from; band < to; ++band) {
        const int64_t z = band / bands, y = band % bands * kMostLanes,
                      count = std::min<int64_t>(kMostLanes, height - y);
        float* first = spectra.data<float>() + (z * padding.padded[1] + y) * pitch;
        if (update != RowUpdate::kData) {
          transform_real_rows(plan, LineAction::kInverse, first, pitch, scratch.data<float>(), length, count, {});
        }
        for (int64_t i = 0; i < count; ++i) {
          float* row = scratch.data<float>() + i * length;
          const int64_t at = (z * height + y + i) * width;
          update_row(update, row, data.data<float>() + at, estimate.data<float>() + at, width, least_share,
                     extras_at(at));
          for (int64_t x = width; x < length; ++x) row[x] = padding.source(2, x) < 0 ? 0 : row[padding.source(2, x)];
        }
        transform_real_rows(plan, LineAction::kForward, scratch.data<float>(), length, first, pitch, count, {});
      }
    });
  }

  void update_rows(RowUpdate update) const {
    if (queue.on_cpu()) return update_rows_on_cpu(update);
    FftTiling tiling(queue, padding.padded[2] / 2, false);
    tiling.defines.emplace_back("START", update == RowUpdate::kData);
    tiling.defines.emplace_back("EXTRAS", update != RowUpdate::kData && (coverage || previous));
    const int64_t bands = ceil_div(padding.size[1], tiling.layout.lines);
    queue.launch(
        queue.kernel("lightsheet/richardson_lucy", "deconvolve_rows", tiling.defines),
        Grid::of_groups({bands * padding.size[0]}, {tiling.threads}),
        {Bytes(tiling.layout), tiling.shared, tiling.plan.twiddles, tiling.plan.places, spectra, data, estimate,
         Bytes(padding), bands, static_cast<int>(update), least_share, coverage ? coverage : estimate,
         previous ? previous : estimate, static_cast<bool>(coverage), previous ? momentum : -1.0F});
  }

  /// Fills the rows outside the image along z and y.
  void mirror_rows() const {
    const int64_t height = padding.padded[1], rows = padding.padded[0] * height, bytes = 8 * int64_t{padding.pitch};
    if (!queue.on_cpu()) {
      return queue.launch(queue.kernel("lightsheet/padding", "deconvolve_mirror"),
                          Grid::of_groups({ceil_div(rows, 8)}, {32, 8}), {spectra, Bytes(padding)});
    }
    parallel_for(rows, 256, [&](int64_t from, int64_t to) {
      for (int64_t row = from; row < to; ++row) {
        const int64_t z = padding.source(0, row / height), y = padding.source(1, row % height);
        if (z < 0 || y < 0) {
          std::memset(spectra.data() + row * bytes, 0, bytes);
        } else if (z * height + y != row) {
          std::memcpy(spectra.data() + row * bytes, spectra.data() + (z * height + y) * bytes, bytes);
        }
      }
    });
  }

  void filter(const Array& transfer, bool correlate) const {
    mirror_rows();
    filter_row_spectra(queue, spectra, transfer, correlate);
  }

  /// A constant estimate blurs to itself and cancels, so the first iteration is a correlation of the data.
  void start(const Array& transfer) const {
    queue.zero(spectra);
    update_rows(RowUpdate::kData);
    filter(transfer, true);
    update_rows(RowUpdate::kFirstEstimate);
  }

  void solve(const Array& transfer, int iterations) {
    start(transfer);
    std::unique_ptr<Event> earlier;
    for (int iteration = 1; iteration < iterations; ++iteration) {
      filter(transfer, false);
      update_rows(RowUpdate::kRatio);
      filter(transfer, true);
      momentum = iteration + 1 == iterations ? 0 : std::min(1 - 1 / static_cast<float>(iteration + 1), 0.95F);
      update_rows(RowUpdate::kEstimate);
      // A long run is not queued all at once, so that it can be stopped.
      if (iteration % 16 == 0) {
        if (earlier) earlier->wait();
        earlier = queue.mark();
      }
      check_cancelled();
    }
  }
};

}  // namespace

Shape padded_shape(const Shape& image, const Shape& psf) {
  Shape padded(image.size());
  for (size_t axis = 0; axis < image.size(); ++axis) padded[axis] = good_fft_size(image[axis] + psf[axis] / 2 * 2);
  return padded;
}

int64_t richardson_lucy_bytes(const Shape& image, const Shape& psf, int64_t count) {
  Shape spectrum = padded_shape(image, psf);
  spectrum.back() = pitch_of(spectrum.back());
  // Columns too long for shared memory are transformed through a second buffer.
  const int64_t buffers = *std::max_element(spectrum.begin(), spectrum.end() - 1) > 3600 ? 2 : 1;
  return 8 * element_count(spectrum) * (1 + buffers * frames_at_once(image, count)) + 4 * element_count(psf);
}

void richardson_lucy(Queue& queue, const Array& data, const Array& mask, const Array& estimate, const Array& psf,
                     Iterations iterations) {
  const Shape image(data.shape().begin() + 1, data.shape().end()), padded = padded_shape(image, psf.shape());
  const int rank = psf.ndim();
  const int64_t batch = frames_at_once(image, data.shape(0));
  Padding padding{.pitch = static_cast<int32_t>(pitch_of(padded.back()))};
  for (int axis = 0; axis < rank; ++axis) {
    padding.size[3 - rank + axis] = static_cast<int32_t>(image[axis]);
    padding.padded[3 - rank + axis] = static_cast<int32_t>(padded[axis]);
    padding.radius[3 - rank + axis] = static_cast<int32_t>(psf.shape(axis) / 2);
  }
  const Array spectra = queue.empty(DType::kC64, {rank == 3 ? padded[0] : batch, padding.padded[1], padding.pitch});
  const Array transfer = transfer_function(queue, psf, padded, spectra);
  // After the first iteration a voxel's blurred estimate is at least Σ psf² of its data. One far below that is
  // round-off from brighter voxels, and dividing by it would blow up.
  double squares = 0;
  for (int64_t i = 0; i < psf.count(); ++i) squares += std::pow(psf.data<float>()[i], 2);

  for (int64_t first = 0; first < data.shape(0); first += batch) {
    const int64_t end = std::min(first + batch, data.shape(0));
    if (rank == 2) padding.size[0] = padding.padded[0] = static_cast<int32_t>(end - first);
    Solver solver{queue,
                  padding,
                  data.slice(0, first, end),
                  estimate.slice(0, first, end),
                  spectra.slice(0, 0, padding.padded[0]),
                  static_cast<float>(squares / 8)};
    if (mask) {
      Solver of_mask = solver;
      solver.coverage = of_mask.data = of_mask.estimate = mask.slice(0, first, end);
      of_mask.start(transfer);
    }
    if (iterations.accelerated) solver.previous = queue.empty(DType::kF32, solver.data.shape());
    solver.solve(transfer, iterations.count);
  }
}

}  // namespace voxelmill
