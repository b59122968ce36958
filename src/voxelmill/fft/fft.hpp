#pragma once
// Batched Fourier transforms in float32, with NumPy's signs, order and scaling: the inverse divides by the length.
//
// Arrays are contiguous and lie in the queue's memory. A transformed length has no prime factor but 2, 3 and 5, and is
// at most 2^22; the last axis of a real array is even. Each line is computed alone, so its bytes do not depend on its
// neighbours. The error is under 1e-6 of the largest value. Safe from any thread, on any number of queues. The first
// use of a length on a device waits for its tables, so it must not be inside Queue::record.

#include <vector>

#include "voxelmill/device/early_compile.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {

/// The smallest even length of at least `length` that has no prime factor but 2, 3 and 5.
int64_t good_fft_size(int64_t length);
/// The shape of a real array's spectrum: the last length n becomes n / 2 + 1.
Shape half_spectrum_shape(Shape shape);

/// Transforms complex64 `data` in place along each of `axes`.
void fft(Queue& queue, const Array& data, const std::vector<int>& axes);
void inverse_fft(Queue& queue, const Array& data, const std::vector<int>& axes);

/// Transforms the last `rank` axes of float32 `in` into complex64 `spectrum`, of half_spectrum_shape.
void real_fft(Queue& queue, const Array& in, const Array& spectrum, int rank);
/// The inverse of real_fft. If `rank` is above 1, `spectrum` is overwritten.
void inverse_real_fft(Queue& queue, const Array& spectrum, const Array& out, int rank);

/// Circular convolution of the last response.ndim() axes of `in`, in fewer passes over memory than its steps take
/// apart. `response` is the half spectrum of the filter, float32 or complex64. `out` may be `in`.
///
/// With a response of one axis and n / 2 + 1 values, rows of `in` shorter than n are padded with zeros at their end,
/// and rows of `out` shorter than n take the leading values. That is a single pass.
void fft_filter(Queue& queue, const Array& in, const Array& out, const Array& response);
/// Starts on the kernel that it takes for a response of one axis.
void compile_fft_filter(EarlyCompile& early, Queue& queue, const Array& response);

/// The middle of fft_filter, for callers that transform the rows themselves: `rows` holds the spectrum along its last
/// axis only. It is transformed along the other axes of `response`, multiplied, and transformed back, in place.
void filter_row_spectra(Queue& queue, const Array& rows, const Array& response, bool conjugate = false);

}  // namespace voxelmill
