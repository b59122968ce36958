#include "voxelmill/tomo/stripes_simd.hpp"

#include <algorithm>
#include <bit>

#include "voxelmill/core/array.hpp"
#include "voxelmill/core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/tomo/stripes_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

/// Between a float's bits and an integer of the same order, either way.
HWY_INLINE Ints flip_negative(Ints bits) {
  return hn::Xor(bits, hn::And(hn::ShiftRight<31>(bits), hn::Set(kInts, INT32_MAX)));
}

/// Sorts each lane by itself with a bitonic network, by value and then by view. `cells` holds both for each place.
void sort_lanes(int32_t* cells, int64_t padded) {
  for (int64_t block = 2; block <= padded; block *= 2) {
    for (int64_t gap = block / 2; gap > 0; gap /= 2) {
      for (int64_t pair = 0; pair < padded / 2; ++pair) {
        const int64_t low = 2 * pair - (pair & (gap - 1));
        int32_t *a = cells + low * 2 * kLanes, *b = a + gap * 2 * kLanes;
        if ((low & block) != 0) std::swap(a, b);
        const Ints a_value = hn::Load(kInts, a), a_view = hn::Load(kInts, a + kLanes);
        const Ints b_value = hn::Load(kInts, b), b_view = hn::Load(kInts, b + kLanes);
        const auto swaps = hn::Or(hn::Gt(a_value, b_value), hn::And(hn::Eq(a_value, b_value), hn::Gt(a_view, b_view)));
        hn::Store(hn::Min(a_value, b_value), kInts, a);
        hn::Store(hn::Max(a_value, b_value), kInts, b);
        hn::Store(hn::IfThenElse(swaps, b_view, a_view), kInts, a + kLanes);
        hn::Store(hn::IfThenElse(swaps, a_view, b_view), kInts, b + kLanes);
      }
    }
  }
}

HWY_INLINE Floats median_of(const int32_t* first, int radius) {
  Ints values[2 * tomo::kLargestStripeRadius + 1];
  for (int k = 0; k <= 2 * radius; ++k) values[k] = hn::LoadU(kInts, first + k);
  Ints least = hn::Zero(kInts);
  for (int pass = 0; pass <= radius; ++pass) {
    least = values[pass];
    for (int k = pass + 1; k <= 2 * radius; ++k) {
      const Ints value = values[k];
      values[k] = hn::Max(least, value);
      least = hn::Min(least, value);
    }
  }
  return hn::BitCast(kFloats, flip_negative(least));
}

}  // namespace

void equalise_columns_loop(const float* in, float* out, int64_t views, int64_t bins, int64_t pitch, int radius) {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(views)));
  const int64_t width = bins + 2 * radius + kLanes;
  const Array sorted = Array::zeros(DType::kI32, {views, width}), origins = Array::empty(DType::kI32, {views, width});
  parallel_for(bins, kLanes, [&](int64_t first, int64_t end) {
    const Array scratch = Array::empty(DType::kI32, {padded, 2, kLanes});
    auto* cells = scratch.data<int32_t>();
    for (int64_t view = 0; view < padded; ++view) {
      const Ints value = view < views
                             ? flip_negative(hn::BitCast(kInts, load_some(in + view * pitch + first, end - first)))
                             : hn::Set(kInts, INT32_MAX);
      hn::Store(value, kInts, cells + view * 2 * kLanes);
      hn::Store(hn::Set(kInts, static_cast<int>(view)), kInts, cells + (view * 2 + 1) * kLanes);
    }
    sort_lanes(cells, padded);
    for (int64_t rank = 0; rank < views; ++rank) {
      std::copy_n(cells + rank * 2 * kLanes, kLanes, sorted.data<int32_t>() + rank * width + radius + first);
      std::copy_n(cells + (rank * 2 + 1) * kLanes, kLanes, origins.data<int32_t>() + rank * width + first);
    }
  });
  for (int64_t rank = 0; rank < views; ++rank) {
    int32_t* line = sorted.data<int32_t>() + rank * width + radius;
    for (int64_t k = 1; k <= radius; ++k) {
      line[-k] = line[std::min(k, bins - 1)];
      line[bins - 1 + k] = line[std::max<int64_t>(bins - 1 - k, 0)];
    }
  }
  // By columns again, so that the scattered stores of one thread stay within a few lines of each view.
  parallel_for(bins, int64_t{4} * kLanes, [&](int64_t first, int64_t end) {
    std::array<float, kLanes> medians{};
    for (int64_t rank = 0; rank < views; ++rank) {
      for (int64_t bin = first; bin < end; bin += kLanes) {
        store(median_of(sorted.data<int32_t>() + rank * width + bin, radius), medians.data());
        const int32_t* views_of = origins.data<int32_t>() + rank * width + bin;
        for (int64_t i = 0; i < std::min<int64_t>(kLanes, end - bin); ++i)
          out[views_of[i] * pitch + bin + i] = medians[i];
      }
    }
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(equalise_columns_loop);

void tomo::equalise_columns(const float* in, float* out, int64_t views, int64_t bins, int64_t pitch, int radius) {
  HWY_DYNAMIC_DISPATCH(equalise_columns_loop)(in, out, views, bins, pitch, radius);
}

}  // namespace voxelmill
#endif
