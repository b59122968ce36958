#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/lightsheet/quick_look.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/lightsheet/quick_look_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Adds a row to `totals`, or takes the larger of each pair, passing over NaN. `totals` is padded by a vector.
void gather_row(const void* row, DType type, float* totals, int64_t count, bool maximum) {
  with_native_type(type, [&]<class T>(T) HWY_ATTR {
    for (int64_t x = 0; x < count; x += kLanes) {
      const Floats value = load_some(static_cast<const T*>(row) + x, count - x), total = load(totals + x);
      const Floats larger =
          hn::IfThenElse(hn::Eq(total, total), hn::IfThenElse(hn::Gt(value, total), value, total), value);
      store(maximum ? larger : hn::Add(total, value), totals + x);
    }
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(gather_row);

void reduce_blocks_on_cpu(const Array& in, const Array& out, bool maximum, bool merge) {
  const int64_t height = out.shape(1), width = out.shape(2), length = in.shape(2), size = size_of(in.dtype());
  const int64_t deep = in.shape(0) / out.shape(0), tall = in.shape(1) / height, wide = length / width;
  const auto volume = static_cast<float>(deep * tall * wide);
  parallel_for(out.shape(0) * height, ceil_div(65536, deep * tall * length), [&](int64_t from, int64_t to) {
    std::vector<float> totals(length + kMostLanes), results(width + kMostLanes);
    for (int64_t row = from; row < to; ++row) {
      std::ranges::fill(totals, maximum ? NAN : 0);
      for (int64_t k = 0; k < deep * tall; ++k) {
        const int64_t source = (row / height * deep + k / tall) * in.shape(1) + row % height * tall + k % tall;
        HWY_DYNAMIC_DISPATCH(gather_row)
        (in.data() + source * length * size, in.dtype(), totals.data(), length, maximum);
      }
      for (int64_t x = 0; x < width; ++x) {
        float total = totals[x * wide];
        for (int64_t k = x * wide + 1; k < (x + 1) * wide; ++k) {
          total = !maximum ? total + totals[k] : totals[k] > total || std::isnan(total) ? totals[k] : total;
        }
        results[x] = maximum ? total : total / volume;
      }
      std::byte* target = out.data() + row * width * size;
      if (merge) HWY_DYNAMIC_DISPATCH(gather_row)(target, out.dtype(), results.data(), width, true);
      store_row(results.data(), target, out.dtype(), width);
    }
  });
}

}  // namespace voxelmill
#endif
