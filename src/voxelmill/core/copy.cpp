#include "voxelmill/core/copy.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kPieceBytes = 512 << 10;
/// A smaller copy is likely to be read again while it is still in the cache.
constexpr int64_t kUncachedFromBytes = 1 << 20;

/// Copies with stores that pass the cache by, which saves reading each line before it is overwritten.
void copy_uncached(const std::byte* from, std::byte* to, int64_t bytes) {
  int64_t done = 0;
#if defined(__SSE2__)
  constexpr int64_t kLine = 64, kAhead = 2048;
  done = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % kLine);
  std::memcpy(to, from, done);
  for (; done + kLine <= bytes; done += kLine) {
    if (done + kAhead < bytes) __builtin_prefetch(from + done + kAhead);
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    auto* target = reinterpret_cast<__m128i*>(to + done);
    for (int part = 0; part < 4; ++part) _mm_stream_si128(target + part, _mm_loadu_si128(source + part));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

template <int kBytes>
void copy_elements(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kBytes);
}

void copy_run(int size, const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step, int64_t count) {
  if (from_step == size && to_step == size) {
    std::memcpy(to, from, count * size);
    return;
  }
  const auto copy = size == 1   ? copy_elements<1>
                    : size == 2 ? copy_elements<2>
                    : size == 4 ? copy_elements<4>
                    : size == 8 ? copy_elements<8>
                                : copy_elements<16>;
  copy(from, from_step, to, to_step, count);
}

void copy_samples(const SampleCopy& copy, const Array& from, const Array& to) {
  const int64_t size = copy.run.element_bytes, pixel = size * copy.run.samples, pixels = copy.run.count;
  parallel_for(copy.frames * pixels, kPieceBytes / pixel, [&](int64_t first, int64_t end) {
    for (SampleRun run = copy.run; first < end; first += run.count) {
      const int64_t frame = first / pixels, at = first % pixels;
      run.count = std::min(end - first, pixels - at);
      const std::byte* source = from.data() + frame * copy.from_frame_bytes;
      std::byte* target = to.data() + frame * copy.to_frame_bytes;
      copy.splits ? split_samples(source + at * pixel, target + at * size, run)
                  : join_samples(source + at * size, target + at * pixel, run);
    }
  });
}

}  // namespace

CopyPlan::CopyPlan(const Array& from, const Array& to) {
  if (from.shape() != to.shape() || from.dtype() != to.dtype()) {
    fail(ErrorCode::kArgument, "cannot copy {} {} into {} {}", to_text(from.shape()), name_of(from.dtype()),
         to_text(to.shape()), name_of(to.dtype()));
  }
  for (int axis = 0; axis < from.ndim(); ++axis) {
    const int64_t length = from.shape(axis), from_stride = from.strides()[axis], to_stride = to.strides()[axis];
    if (length == 1) continue;
    if (shape.empty() || from_strides.back() != length * from_stride || to_strides.back() != length * to_stride) {
      shape.push_back(1);
      from_strides.push_back(0);
      to_strides.push_back(0);
    }
    shape.back() *= length;
    from_strides.back() = from_stride;
    to_strides.back() = to_stride;
  }
  if (shape.empty()) {
    shape = {1};
    from_strides = to_strides = {size_of(from.dtype())};
  }
}

std::optional<SampleCopy> SampleCopy::of(const CopyPlan& plan, int element_bytes) {
  const size_t axes = plan.shape.size();
  if (axes < 2 || axes > 3 || element_bytes > 4) return std::nullopt;
  for (const size_t color : {axes - 2, axes - 1}) {
    const size_t along = 2 * axes - 3 - color;
    const int64_t samples = plan.shape[color];
    for (const bool splits : {false, true}) {
      const Shape &pixels = splits ? plan.from_strides : plan.to_strides,
                  &planes = splits ? plan.to_strides : plan.from_strides;
      if (samples < 2 || samples > 4 || pixels[color] != element_bytes || pixels[along] != samples * element_bytes ||
          planes[along] != element_bytes)
        continue;
      const SampleRun run{element_bytes, static_cast<int>(samples), plan.shape[along], planes[color]};
      return axes == 2 ? SampleCopy{splits, run}
                       : SampleCopy{splits, run, plan.shape[0], plan.from_strides[0], plan.to_strides[0]};
    }
  }
  return std::nullopt;
}

void copy_on_host(const Array& from, const Array& to) {
  const CopyPlan plan(from, to);
  const bool is_staging = from.memory().pinned || to.memory().pinned;
  if (is_staging && from.bytes() >= kUncachedFromBytes && from.contiguous() && to.contiguous()) {
    return parallel_for(from.bytes(), kPieceBytes, [&](int64_t first, int64_t end) {
      copy_uncached(from.data() + first, to.data() + first, end - first);
    });
  }
  const int size = size_of(from.dtype());
  if (const auto copy = SampleCopy::of(plan, size)) return copy_samples(*copy, from, to);
  const int last = static_cast<int>(plan.shape.size()) - 1;
  // A short last axis, such as colour samples, would make runs of a few bytes: run along the one before it.
  const int along = last > 0 && plan.shape[last] <= 4 ? last - 1 : last;
  const int64_t samples = along == last ? 1 : plan.shape[last];
  const int64_t length = plan.shape[along];
  parallel_for(from.count() / std::max<int64_t>(samples, 1), kPieceBytes / size, [&](int64_t first, int64_t end) {
    while (first < end) {
      const int64_t count = std::min(end - first, length - first % length);
      const std::byte* source = from.data();
      std::byte* target = to.data();
      int64_t index = first;
      for (int axis = along; axis >= 0; index /= plan.shape[axis--]) {
        source += index % plan.shape[axis] * plan.from_strides[axis];
        target += index % plan.shape[axis] * plan.to_strides[axis];
      }
      for (int64_t sample = 0; sample < samples; ++sample) {
        copy_run(size, source + sample * plan.from_strides[last], plan.from_strides[along],
                 target + sample * plan.to_strides[last], plan.to_strides[along], count);
      }
      first += count;
    }
  });
}

Array contiguous_on_host(const Array& array) {
  if (array.contiguous()) return array;
  Array packed = Array::empty(array.dtype(), array.shape());
  copy_on_host(array, packed);
  return packed;
}

}  // namespace voxelmill
