// Warping on each backend.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/transform/spline.hpp"
#include "voxelmill/transform/warp_simd.hpp"

namespace voxelmill {
namespace {

/// Whether every position of a result, and of the tiles that overhang it, fits 32.32 fixed point.
bool fits_fixed_point(const Matrix& m, const Array& out) {
  const auto width = static_cast<double>(out.shape(2) + 64), height = static_cast<double>(out.shape(1) + 64);
  const auto reach = [&](int row) {
    return std::abs(m[row]) * width + std::abs(m[row + 1]) * height + std::abs(m[row + 2]);
  };
  // Rounding a step to 2^-32 adds up along a row.
  return m.is_affine() && std::max(reach(0), reach(3)) < 1e9 && std::max(width, height) < 1e5;
}

Matrix shift_by(const Shape& start, double sign) {
  return Matrix::translation(sign * static_cast<double>(start[1]), sign * static_cast<double>(start[0]));
}

void warp_on_gpu(Queue& queue, const WarpJob& job, const WarpWindow& window) {
  const bool fixed = fits_fixed_point(job.matrix, job.out), doubles = queue.device().info().has_double;
  std::array<int64_t, 9> steps{};
  std::array<float, 9> floats{};
  for (int i = 0; i < 9; ++i) {
    if (fixed) steps[i] = std::llround(std::ldexp(job.matrix[i], 32));
    floats[i] = static_cast<float>(job.matrix[i]);
  }
  for (int row = 0; fixed && row < 6; row += 3) {
    // A tile starts where the rounded steps would have brought the whole frame.
    for (int axis = 0; axis < 2; ++axis) {
      const double rounding = static_cast<double>(steps[row + axis]) - std::ldexp(job.matrix[row + axis], 32);
      steps[row + 2] += std::llround(rounding * static_cast<double>(window.out_start[1 - axis]));
    }
  }
  const Defines defines{{"IN", job.in.dtype()},
                        {"OUT", job.out.dtype()},
                        {"INTERPOLATION", static_cast<int>(job.sampling.interpolation)},
                        {"FIXED_POINT", fixed}};
  // Where a row of the result is steep in the input, each of its pixels reads a cache line of its own.
  const int across = std::abs(job.matrix[3]) > 0.7 ? 8 : 32;
  const Bytes matrix = fixed ? Bytes(steps) : doubles ? Bytes(job.matrix.values) : Bytes(floats);
  for (int64_t first = 0; first < job.in.shape(0); first += Grid::kMostGroups) {
    const int64_t end = std::min(first + Grid::kMostGroups, job.in.shape(0));
    queue.launch(queue.kernel("transform/warp", "warp", defines),
                 Grid::cover({job.out.shape(2), ceil_div(job.out.shape(1), 8), end - first}, {across, 256 / across}),
                 {job.in.slice(0, first, end), job.out.slice(0, first, end), matrix, job.height, job.width,
                  job.out.shape(1), job.out.shape(2), job.sampling.fill, job.sampling.clamp,
                  job.place + first * job.out.shape(1) * job.out.shape(2)});
  }
}

void run(Queue& queue, WarpJob job, const WarpWindow& window = {}) {
  const Array& out = job.out;
  const Matrix matrix = job.matrix;
  // Scaled so that the last element of M p is 1 at the centre, and positive on the side that is kept.
  const Shape whole = window.out_shape.empty() ? Shape{out.shape(1), out.shape(2)} : window.out_shape;
  const double centre =
      matrix[6] * static_cast<double>(whole[1] - 1) / 2 + matrix[7] * static_cast<double>(whole[0] - 1) / 2 + matrix[8];
  for (double& value : job.matrix.values) value /= centre == 0 ? 1 : centre;
  job.matrix = shift_by(window.in_start, -1) * job.matrix * shift_by(window.out_start, 1);
  if (!queue.on_cpu()) return warp_on_gpu(queue, job, window);
  constexpr int64_t kBand = 32;
  const int64_t height = out.shape(1), bands = ceil_div(height, kBand);
  parallel_for(out.shape(0) * bands, ceil_div(1 << 15, kBand * out.shape(2)), [&](int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) {
      const int64_t top = piece % bands * kBand;
      warp_rows(job, piece / bands, top, std::min(top + kBand, height));
    }
  });
}

void warp_alike(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling,
                int64_t place, const WarpWindow& window) {
  const bool spline = sampling.interpolation == Interpolation::kSpline;
  run(queue, {spline ? spline_coefficients(queue, in) : in, out, matrix, sampling, in.shape(1), in.shape(2), place},
      window);
  const bool float_cubic = sampling.interpolation == Interpolation::kCubic && in.dtype() == DType::kF32;
  const DType stored = out.dtype() == DType::kF32 ? sampling.dtype.value_or(DType::kF32) : out.dtype();
  const bool keeps_light = sampling.keeps_light && (spline || sampling.interpolation == Interpolation::kCubic);
  if ((spline || float_cubic || keeps_light) && is_unsigned(stored))
    run(queue,
        {in,
         out,
         matrix,
         {keeps_light ? kSparseAlone : kFewCountsAlone, NAN, sampling.clamp},
         in.shape(1),
         in.shape(2),
         place},
        window);
}

}  // namespace

void warp_coefficients(Queue& queue, const Array& coefficients, const Array& out, const Matrix& matrix, double fill) {
  run(queue, {coefficients,
              out,
              matrix,
              {Interpolation::kSpline, fill},
              coefficients.shape(1) - 2 * kSplineMargin,
              coefficients.shape(2) - 2 * kSplineMargin});
}

void warp_frames(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling,
                 int64_t place) {
  warp_alike(queue, in, out, matrix, sampling, place, {});
}

void warp_frames(Queue& queue, const Array& in, const Array& out, const std::vector<Matrix>& matrices,
                 const Sampling& sampling, int64_t place, const WarpWindow& window) {
  for (int64_t first = 0, end = 1; first < out.shape(0); first = end++) {
    while (end < out.shape(0) && matrices[end] == matrices[first]) ++end;
    warp_alike(queue, in.slice(0, first, end), out.slice(0, first, end), matrices[first], sampling,
               place + first * out.shape(1) * out.shape(2), window);
  }
}

}  // namespace voxelmill
