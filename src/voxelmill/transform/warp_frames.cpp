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

/// Between the window's parts of the frames, and scaled so that the last element of M p is 1 at the result's centre,
/// and positive on the side that is kept.
Matrix within_window(Matrix m, const Array& out, const WarpWindow& window) {
  const bool is_whole = window.out_shape.empty();
  const auto bottom = static_cast<double>((is_whole ? out.shape(1) : window.out_shape[0]) - 1),
             right = static_cast<double>((is_whole ? out.shape(2) : window.out_shape[1]) - 1);
  const double centre = m[6] * right / 2 + m[7] * bottom / 2 + m[8];
  for (double& value : m.values) value /= centre == 0 ? 1 : centre;
  return shift_by(window.in_start, -1) * m * shift_by(window.out_start, 1);
}

std::array<int64_t, 9> in_fixed_point(const Matrix& matrix, const WarpWindow& window) {
  std::array<int64_t, 9> steps{};
  for (int i = 0; i < 9; ++i) steps[i] = std::llround(std::ldexp(matrix[i], 32));
  for (int row = 0; row < 6; row += 3) {
    // A tile starts where the rounded steps would have brought the whole frame.
    for (int axis = 0; axis < 2; ++axis) {
      const double rounding = static_cast<double>(steps[row + axis]) - std::ldexp(matrix[row + axis], 32);
      steps[row + 2] += std::llround(rounding * static_cast<double>(window.out_start[1 - axis]));
    }
  }
  return steps;
}

/// `own` may be empty, or else has a matrix in fixed point for each frame, which then stands in for the job's.
void warp_on_gpu(Queue& queue, const FrameWarp& job, const Array& own, const WarpWindow& window) {
  const bool fixed = fits_fixed_point(job.matrix, job.out), doubles = queue.device().info().has_double;
  const std::array<int64_t, 9> steps = fixed ? in_fixed_point(job.matrix, window) : std::array<int64_t, 9>{};
  std::array<float, 9> floats{};
  for (int i = 0; i < 9; ++i) floats[i] = static_cast<float>(job.matrix[i]);
  const Defines defines{{"IN", job.in.dtype()},
                        {"OUT", job.out.dtype()},
                        {"INTERPOLATION", static_cast<int>(job.sampling.interpolation)},
                        {"FIXED_POINT", fixed},
                        {"OWN_MATRICES", static_cast<bool>(own)}};
  // Where a row of the result is steep in the input, each of its pixels reads a cache line of its own.
  const int across = std::abs(job.matrix[3]) > 0.7 ? 8 : 32;
  const Bytes matrix = fixed ? Bytes(steps) : doubles ? Bytes(job.matrix.values) : Bytes(floats);
  for (int64_t first = 0; first < job.in.shape(0); first += Grid::kMostGroups) {
    const int64_t end = std::min(first + Grid::kMostGroups, job.in.shape(0));
    queue.launch(
        queue.kernel("transform/warp", "warp", defines),
        Grid::cover({job.out.shape(2), ceil_div(job.out.shape(1), 8), end - first}, {across, 256 / across}),
        {job.in.slice(0, first, end), job.out.slice(0, first, end), matrix,
         own ? own.slice(0, 9 * first, 9 * end) : own, job.height, job.width, job.out.shape(1), job.out.shape(2),
         job.sampling.fill, job.sampling.clamp, job.place + first * job.out.shape(1) * job.out.shape(2)});
  }
}

void run(Queue& queue, const FrameWarp& job, const Array& own = {}, const WarpWindow& window = {}) {
  if (!queue.on_cpu()) return warp_on_gpu(queue, job, own, window);
  constexpr int64_t kBand = 32;
  const Array& out = job.out;
  const int64_t height = out.shape(1), bands = ceil_div(height, kBand);
  parallel_for(out.shape(0) * bands, ceil_div(1 << 15, kBand * out.shape(2)), [&](int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) {
      const int64_t top = piece % bands * kBand;
      warp_rows(job, piece / bands, top, std::min(top + kBand, height));
    }
  });
}

void run_passes(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling,
                int64_t place, const Array& own = {}, const WarpWindow& window = {}) {
  const bool spline = sampling.interpolation == Interpolation::kSpline;
  run(queue, {spline ? spline_coefficients(queue, in) : in, out, matrix, sampling, in.shape(1), in.shape(2), place},
      own, window);
  const bool float_cubic = sampling.interpolation == Interpolation::kCubic && in.dtype() == DType::kF32;
  const DType stored = out.dtype() == DType::kF32 ? sampling.dtype.value_or(DType::kF32) : out.dtype();
  const bool keeps_light = sampling.keeps_light && (spline || sampling.interpolation == Interpolation::kCubic);
  if (!(spline || float_cubic || keeps_light) || !is_unsigned(stored)) return;
  const Sampling second{keeps_light ? kSparseAlone : kFewCountsAlone, NAN, sampling.clamp};
  run(queue, {in, out, matrix, second, in.shape(1), in.shape(2), place}, own, window);
}

/// A small frame does not fill a GPU, so many go into one launch.
bool share_a_launch(const Queue& queue, const std::vector<Matrix>& matrices, const Array& out) {
  return !queue.on_cpu() && matrices.size() >= 8 && std::ranges::count(matrices, matrices[0]) < std::ssize(matrices) &&
         std::ranges::all_of(matrices, [&](const Matrix& matrix) { return fits_fixed_point(matrix, out); });
}

}  // namespace

void warp_coefficients(Queue& queue, const Array& coefficients, const Array& out, const Matrix& matrix, double fill) {
  run(queue, {coefficients,
              out,
              within_window(matrix, out, {}),
              {Interpolation::kSpline, fill},
              coefficients.shape(1) - 2 * kSplineMargin,
              coefficients.shape(2) - 2 * kSplineMargin});
}

void warp_frames(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling,
                 int64_t place) {
  run_passes(queue, in, out, within_window(matrix, out, {}), sampling, place);
}

void warp_frames(Queue& queue, const Array& in, const Array& out, std::vector<Matrix> matrices,
                 const Sampling& sampling, int64_t place, const WarpWindow& window) {
  for (Matrix& matrix : matrices) matrix = within_window(matrix, out, window);
  if (share_a_launch(queue, matrices, out)) {
    std::vector<int64_t> table;
    for (const Matrix& matrix : matrices) std::ranges::copy(in_fixed_point(matrix, window), std::back_inserter(table));
    return run_passes(queue, in, out, matrices[0], sampling, place, queue.upload(table), window);
  }
  for (int64_t first = 0, end = 1; first < out.shape(0); first = end++) {
    while (end < out.shape(0) && matrices[end] == matrices[first]) ++end;
    run_passes(queue, in.slice(0, first, end), out.slice(0, first, end), matrices[first], sampling,
               place + first * out.shape(1) * out.shape(2), {}, window);
  }
}

}  // namespace voxelmill
