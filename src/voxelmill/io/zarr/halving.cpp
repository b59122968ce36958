#include "voxelmill/io/zarr/halving.hpp"

#include <Imath/half.h>
#include <array>
#include <complex>
#include <utility>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

/// Few counts are rounded by a hash of `place`, which keeps their brightness, as in stream/rounding.hpp.
template <class T>
T mean_of(T a, T b, T c, T d, uint32_t place) {
  if constexpr (std::is_same_v<T, Imath::half>) {
    return Imath::half(
        mean_of(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c), static_cast<float>(d), place));
  } else if constexpr (std::is_integral_v<T>) {
    // Quarters first, so that no sum overflows.
    const auto quarters = (a & 3) + (b & 3) + (c & 3) + (d & 3);
    const auto whole = (a >> 2) + (b >> 2) + (c >> 2) + (d >> 2) + quarters / 4;
    const uint32_t mixed = place * 0x9e3779b1U, draw = (mixed ^ mixed >> 16) * 0x85ebca6bU >> 30;
    constexpr auto kFew = static_cast<int>(kFewCounts);
    const bool is_few = std::cmp_less(whole, kFew) && std::cmp_greater_equal(whole, -kFew);
    return static_cast<T>(whole + (static_cast<uint32_t>(quarters % 4) + (is_few ? draw : 2) >= 4 ? 1 : 0));
  } else {
    return (a + b + c + d) / T(4);
  }
}

template <class T>
void halve_as(const std::byte* upper, const std::byte* lower, int64_t width, std::byte* row, uint32_t place) {
  const T *top = reinterpret_cast<const T*>(upper), *bottom = reinterpret_cast<const T*>(lower);
  T* out = reinterpret_cast<T*>(row);
  const int64_t pairs = width / 2, last = width - 1;
  for (int64_t x = 0; x < pairs; ++x)
    out[x] = mean_of(top[2 * x], top[2 * x + 1], bottom[2 * x], bottom[2 * x + 1], place + static_cast<uint32_t>(x));
  if (width % 2 == 1)
    out[pairs] = mean_of(top[last], top[last], bottom[last], bottom[last], place + static_cast<uint32_t>(pairs));
}

/// Where a row of `box` starts in a C-ordered array of `shape`.
int64_t start_of_row(int64_t row, const Box& box, const Shape& shape) {
  int64_t start = box.start.back(), stride = shape.back();
  for (int axis = box.ndim() - 2; axis >= 0; stride *= shape[axis], row /= box.size[axis--])
    start += (box.start[axis] + row % box.size[axis]) * stride;
  return start;
}

}  // namespace

Array halved(const Array& fine, const Box& box, const Shape& shape, int level) {
  // In the order of DType.
  constexpr std::array kByType{halve_as<uint8_t>,
                               halve_as<int8_t>,
                               halve_as<uint16_t>,
                               halve_as<int16_t>,
                               halve_as<uint32_t>,
                               halve_as<int32_t>,
                               halve_as<uint64_t>,
                               halve_as<int64_t>,
                               halve_as<Imath::half>,
                               halve_as<float>,
                               halve_as<double>,
                               halve_as<std::complex<float>>,
                               halve_as<std::complex<double>>};
  const auto halve_row = kByType[static_cast<size_t>(fine.dtype())];
  const Array pixels = contiguous_on_host(fine), coarse = Array::empty(fine.dtype(), box.size);
  const int64_t height = fine.shape(-2), width = fine.shape(-1), rows = coarse.shape(-2);
  const int64_t fine_bytes = width * size_of(fine.dtype()), coarse_bytes = coarse.shape(-1) * size_of(fine.dtype());
  parallel_for(box.count() / box.size.back(), ceil_div(1 << 18, fine_bytes), [&](int64_t from, int64_t to) {
    for (int64_t row = from; row < to; ++row) {
      const int64_t y = 2 * (row % rows);
      const std::byte* top = pixels.data() + (row / rows * height + y) * fine_bytes;
      halve_row(top, y + 1 < height ? top + fine_bytes : top, width, coarse.data() + row * coarse_bytes,
                static_cast<uint32_t>(start_of_row(row, box, shape) + (int64_t{level} << 28)));
    }
  });
  return coarse;
}

}  // namespace voxelmill
