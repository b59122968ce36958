#include "voxelmill/fft/fft.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/fft/fft_simd.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kLongest = int64_t{1} << 22;

bool is_smooth(int64_t length) {
  for (const int factor : {2, 3, 5}) {
    while (length > 1 && length % factor == 0) length /= factor;
  }
  return length == 1;
}

void check_length(int64_t length, bool real) {
  require(length <= kLongest, "an FFT of length {} is too long; the limit is {}", length, kLongest);
  if (is_smooth(length) && (!real || length % 2 == 0)) return;
  fail(ErrorCode::kArgument, "an FFT cannot have length {}; it must be {}made of 2, 3 and 5, such as {}", length,
       real ? "even and " : "", good_fft_size(length));
}

void check_array(const Queue& queue, const Array& array, std::string_view name, DType type, int rank) {
  require(array.dtype() == type, "the FFT's {} is {}; it must be {}", name, name_of(array.dtype()), name_of(type));
  require(rank >= 1 && rank <= array.ndim(), "the FFT's {} has {} axes, so it cannot be transformed along {}", name,
          array.ndim(), rank);
  require(queue.holds(array) && array.contiguous() && (queue.on_cpu() || array.aligned_to(size_of(type))),
          "the FFT's {} must be contiguous, aligned and on {}", name, queue.device().info().id);
}

void check_pair(const Queue& queue, const Array& real, const Array& spectrum, int rank) {
  check_array(queue, real, "real array", DType::kF32, rank);
  check_array(queue, spectrum, "spectrum", DType::kC64, rank);
  check_length(real.shape(-1), true);
  if (spectrum.shape() == half_spectrum_shape(real.shape())) return;
  fail(ErrorCode::kArgument, "the spectrum is {}; it must be {}", to_text(spectrum.shape()),
       to_text(half_spectrum_shape(real.shape())));
}

int parts_of(const Array& response) { return response ? size_of(response.dtype()) / 4 : 0; }

Array as_floats(const Array& array) {
  return array ? array.reinterpret(DType::kF32, {array.count() * parts_of(array)}) : array;
}

int64_t lines_per_piece(int64_t length) { return round_up(ceil_div(32768, length), 4 * int64_t{kMostLanes}); }

const Kernel& long_line_kernel(Queue& queue, std::string_view name) { return queue.kernel("fft/long_lines", name); }

void multiply(Queue& queue, const Array& data, const Array& response, bool conjugate) {
  queue.launch(long_line_kernel(queue, "fft_multiply"), Grid::cover({data.count()}, {256}),
               {data, data.count(), as_floats(response), response.count(), parts_of(response), conjugate ? -1.0 : 1.0});
}

void transform_lines(Queue& queue, const Array& data, LineAction action, const Array& response = {});

/// A length of a · b as transforms along a, a transposition with twiddles, and transforms along b.
void transform_long_lines(Queue& queue, const Array& data, LineAction action) {
  const int64_t outer = data.shape(0), length = data.shape(1), inner = data.shape(2);
  auto a = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % a != 0) --a;
  const Array turned = queue.empty(DType::kC64, data.shape());
  transform_lines(queue, data.reshape({outer, a, -1}), action);
  queue.launch(long_line_kernel(queue, "fft_transpose"), Grid::cover({data.count()}, {256}),
               {data, turned, a, length / a, inner, data.count(), action == LineAction::kForward ? 1.0 : -1.0});
  transform_lines(queue, turned.reshape({outer, length / a, -1}), action);
  queue.copy(turned, data);
}

/// The middle axis of (outer, length, inner).
void transform_lines(Queue& queue, const Array& data, LineAction action, const Array& response) {
  const int64_t length = data.shape(1), inner = data.shape(2), count = data.shape(0) * inner;
  check_length(length, false);
  if (count == 0 || (length == 1 && !response)) return;
  const bool conjugate = action == LineAction::kConjugateFilter;
  if (queue.on_cpu()) {
    const FftPlan& plan = fft_plan(queue, length);
    parallel_for(count, lines_per_piece(length), [&](int64_t from, int64_t to) {
      transform_complex_lines(plan, action, data.data<float>(), inner, from, to,
                              {response.data<float>(), parts_of(response)});
    });
  } else if (FftTiling::fits(queue, length)) {
    FftTiling tiling(queue, length, inner > 1);
    tiling.defines.insert(tiling.defines.end(),
                          {{"REAL", 0}, {"ACTION", std::min(static_cast<int>(action), 2)}, {"STRIDED", inner > 1}});
    queue.launch(queue.kernel("fft/fft", "fft_complex_lines", tiling.defines), tiling.grid(count),
                 {Bytes(tiling.layout), tiling.shared, tiling.plan.twiddles, tiling.plan.places, data, count, inner,
                  as_floats(response), parts_of(response), conjugate ? -1.0 : 1.0});
  } else if (response) {
    transform_long_lines(queue, data, LineAction::kForward);
    multiply(queue, data, response, conjugate);
    transform_long_lines(queue, data, LineAction::kInverse);
  } else {
    transform_long_lines(queue, data, action);
  }
}

void transform_axis(Queue& queue, const Array& data, int axis, LineAction action, const Array& response = {}) {
  require(axis >= -data.ndim() && axis < data.ndim(), "the FFT's axis is {}, but the array has {} axes", axis,
          data.ndim());
  const auto at = data.shape().begin() + (axis < 0 ? axis + data.ndim() : axis);
  const Shape lines{element_count({data.shape().begin(), at}), *at, element_count({at + 1, data.shape().end()})};
  transform_lines(queue, data.reshape(lines), action, response);
}

/// Real rows of 2n values whose n complex ones do not fit in shared memory. The arrays are (rows, width).
void transform_long_rows(Queue& queue, const Array& in, const Array& out, int64_t n, LineAction action,
                         const Array& response) {
  const int64_t rows = in.shape(0);
  const Array real = queue.empty(DType::kF32, {rows, 2 * n}), packed = real.reinterpret(DType::kC64, {rows, n, 1});
  const Array spectra = response ? queue.empty(DType::kC64, {rows, n + 1}) : action == LineAction::kForward ? out : in;
  const auto repack = [&](bool inverse) {
    queue.launch(long_line_kernel(queue, "fft_repack"), Grid::cover({rows * (n / 2 + 1)}, {256}),
                 {packed, spectra, n, rows, inverse});
  };
  if (action != LineAction::kInverse) {
    if (in.shape(1) < 2 * n) queue.zero(real);
    queue.copy(in, real.slice(1, 0, in.shape(1)));
    transform_long_lines(queue, packed, LineAction::kForward);
    repack(false);
  }
  if (response) multiply(queue, spectra, response, false);
  if (action != LineAction::kForward) {
    repack(true);
    transform_long_lines(queue, packed, LineAction::kInverse);
    queue.copy(real.slice(1, 0, out.shape(1)), out);
  }
}

FftTiling tiling_of_rows(Queue& queue, int64_t n, LineAction action) {
  FftTiling tiling(queue, n, false);
  tiling.defines.insert(tiling.defines.end(), {{"REAL", 1}, {"ACTION", static_cast<int>(action)}});
  return tiling;
}

/// The last axis, of real length `length`. Either array may be a half spectrum, as `action` says.
void transform_rows(Queue& queue, const Array& in, const Array& out, int64_t length, LineAction action,
                    const Array& response = {}) {
  if (out.count() == 0) return;
  const int64_t n = length / 2, rows = out.count() / out.shape(-1);
  const int64_t in_width = in.shape(-1) * parts_of(in), out_width = out.shape(-1) * parts_of(out);
  if (queue.on_cpu()) {
    const FftPlan& plan = fft_plan(queue, n);
    parallel_for(rows, round_up(ceil_div(32768, n), kMostLanes), [&](int64_t from, int64_t to) {
      transform_real_rows(plan, action, in.data<float>() + from * in_width, in_width,
                          out.data<float>() + from * out_width, out_width, to - from,
                          {response.data<float>(), parts_of(response)});
    });
  } else if (FftTiling::fits(queue, n)) {
    const FftTiling tiling = tiling_of_rows(queue, n, action);
    queue.launch(queue.kernel("fft/fft", "fft_real_rows", tiling.defines), tiling.grid(rows),
                 {Bytes(tiling.layout), tiling.shared, tiling.plan.twiddles, tiling.plan.places, as_floats(in),
                  in_width, as_floats(out), out_width, rows, as_floats(response), parts_of(response)});
  } else {
    transform_long_rows(queue, in.reshape({rows, in.shape(-1)}), out.reshape({rows, out.shape(-1)}), n, action,
                        response);
  }
}

void check_response(const Queue& queue, const Array& response) {
  check_array(queue, response, "response", response.dtype() == DType::kF32 ? DType::kF32 : DType::kC64, 1);
}

}  // namespace

int64_t good_fft_size(int64_t length) {
  require(length <= int64_t{1} << 48, "there is no FFT of length {}", length);
  int64_t best = INT64_MAX;
  for (int64_t fives = 2; fives < best && fives <= 5 * std::max<int64_t>(length, 1); fives *= 5) {
    for (int64_t threes = fives; threes < best; threes *= 3) {
      int64_t size = threes;
      while (size < length) size *= 2;
      best = std::min(best, size);
    }
  }
  return best;
}

Shape half_spectrum_shape(Shape shape) {
  require(!shape.empty(), "an FFT needs an array of at least one axis");
  shape.back() = shape.back() / 2 + 1;
  return shape;
}

void fft(Queue& queue, const Array& data, const std::vector<int>& axes) {
  check_array(queue, data, "array", DType::kC64, 1);
  for (const int axis : axes) transform_axis(queue, data, axis, LineAction::kForward);
}

void inverse_fft(Queue& queue, const Array& data, const std::vector<int>& axes) {
  check_array(queue, data, "array", DType::kC64, 1);
  for (const int axis : axes) transform_axis(queue, data, axis, LineAction::kInverse);
}

void real_fft(Queue& queue, const Array& in, const Array& spectrum, int rank) {
  check_pair(queue, in, spectrum, rank);
  transform_rows(queue, in, spectrum, in.shape(-1), LineAction::kForward);
  for (int axis = -2; axis >= -rank; --axis) transform_axis(queue, spectrum, axis, LineAction::kForward);
}

void inverse_real_fft(Queue& queue, const Array& spectrum, const Array& out, int rank) {
  check_pair(queue, out, spectrum, rank);
  for (int axis = -rank; axis < -1; ++axis) transform_axis(queue, spectrum, axis, LineAction::kInverse);
  transform_rows(queue, spectrum, out, out.shape(-1), LineAction::kInverse);
}

void filter_row_spectra(Queue& queue, const Array& rows, const Array& response, bool conjugate) {
  check_response(queue, response);
  const int rank = response.ndim();
  check_array(queue, rows, "spectrum", DType::kC64, rank);
  if (rank < 2 || !std::equal(response.shape().begin(), response.shape().end(), rows.shape().end() - rank)) {
    fail(ErrorCode::kArgument, "the response is {}; it must match two or more last axes of the spectrum, which is {}",
         to_text(response.shape()), to_text(rows.shape()));
  }
  for (int axis = -2; axis > -rank; --axis) transform_axis(queue, rows, axis, LineAction::kForward);
  transform_axis(queue, rows, -rank, conjugate ? LineAction::kConjugateFilter : LineAction::kFilter, response);
  for (int axis = 1 - rank; axis < -1; ++axis) transform_axis(queue, rows, axis, LineAction::kInverse);
}

void fft_filter(Queue& queue, const Array& in, const Array& out, const Array& response) {
  check_response(queue, response);
  check_array(queue, in, "input", DType::kF32, response.ndim());
  check_array(queue, out, "output", DType::kF32, response.ndim());
  if (response.ndim() > 1) {
    const Array rows = queue.empty(DType::kC64, half_spectrum_shape(in.shape()));
    real_fft(queue, in, rows, 1);
    filter_row_spectra(queue, rows, response);
    return inverse_real_fft(queue, rows, out, 1);
  }
  const int64_t length = 2 * (response.count() - 1);
  check_length(length, true);
  require(std::equal(in.shape().begin(), in.shape().end() - 1, out.shape().begin(), out.shape().end() - 1) &&
              std::max(in.shape(-1), out.shape(-1)) <= length,
          "the FFT's input and output must have the same rows, of at most {} values", length);
  require(!in.overlaps(out) || (in.data() == out.data() && in.shape() == out.shape()),
          "the FFT's input and output must be the same array, or lie apart");
  transform_rows(queue, in, out, length, LineAction::kFilter, response);
}

void compile_fft_filter(EarlyCompile& early, Queue& queue, const Array& response) {
  const int64_t n = response.count() - 1;
  if (!queue.on_cpu() && FftTiling::fits(queue, n))
    early.start(queue, "fft/fft", tiling_of_rows(queue, n, LineAction::kFilter).defines);
}

}  // namespace voxelmill
