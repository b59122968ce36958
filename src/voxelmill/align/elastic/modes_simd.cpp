#include "voxelmill/align/elastic/modes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/align/elastic/modes_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

void multiply_tables_loop(float* c, const float* a, int a_row, int a_step, const float* b, int b_step, int rows,
                          int columns, int depth) {
  constexpr int kRows = 8, kMostDepth = 136;
  HWY_ALIGN float last_columns[kMostDepth][kLanes];
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = std::min<int64_t>(columns - column, kLanes);
    // A vector that would pass the end of b is copied once, padded.
    const bool is_partial = count < kLanes;
    for (int64_t k = 0; is_partial && k < depth; ++k) {
      const bool has_room = (depth - 1 - k) * b_step + count >= kLanes;
      store(load_some(b + k * b_step + column, has_room ? kLanes : count), last_columns[k]);
    }
    const float* from = is_partial ? last_columns[0] : b + column;
    const int64_t step = is_partial ? kLanes : b_step;
    for (int64_t row = 0; row < rows; row += kRows) {
      const float* factors[kRows];
      Floats sums[kRows];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        factors[r] = a + std::min<int64_t>(row + r, rows - 1) * a_row;
        sums[r] = splat(0);
      }
      for (int64_t k = 0; k < depth; ++k) {
        const Floats values = load(from + k * step);
        HWY_UNROLL(8)
        for (int r = 0; r < kRows; ++r) sums[r] = hn::MulAdd(splat(factors[r][k * a_step]), values, sums[r]);
      }
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        if (row + r >= rows) break;
        float* target = c + (row + r) * columns + column;
        const bool has_room = (rows - 1 - row - r) * columns + count >= kLanes;
        has_room ? store(hn::IfThenElse(hn::FirstN(kFloats, count), sums[r], load(target)), target)
                 : store_some(sums[r], target, count);
      }
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(multiply_tables_loop);

void elastic::multiply_tables(float* c, const float* a, int a_row, int a_step, const float* b, int b_step, int rows,
                              int columns, int depth) {
  HWY_DYNAMIC_DISPATCH(multiply_tables_loop)(c, a, a_row, a_step, b, b_step, rows, columns, depth);
}

}  // namespace voxelmill
#endif
