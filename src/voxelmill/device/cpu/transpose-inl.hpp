// Between rows in memory and vectors with one lane for each row. Included as vector-inl.hpp is.
#if defined(VOXELMILL_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_TRANSPOSE_INL
#undef VOXELMILL_TRANSPOSE_INL
#else
#define VOXELMILL_TRANSPOSE_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Transposes the 4×4 square that each block of four lanes makes across the vectors.
template <class Tag>
HWY_INLINE void transpose_blocks(Tag tag, hn::Vec<Tag> (&v)[4]) {
  const auto ac_low = hn::InterleaveLower(tag, v[0], v[2]), ac_high = hn::InterleaveUpper(tag, v[0], v[2]);
  const auto bd_low = hn::InterleaveLower(tag, v[1], v[3]), bd_high = hn::InterleaveUpper(tag, v[1], v[3]);
  v[0] = hn::InterleaveLower(tag, ac_low, bd_low), v[1] = hn::InterleaveUpper(tag, ac_low, bd_low);
  v[2] = hn::InterleaveLower(tag, ac_high, bd_high), v[3] = hn::InterleaveUpper(tag, ac_high, bd_high);
}

/// Lanes k to k + 3 lie at from[k · pitch], for each multiple k of four.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* from, int64_t pitch) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, from + hn::MaxLanes(half) * pitch, pitch),
                       load_blocks(half, from, pitch));
  }
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> values, float* to, int64_t pitch) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(values, tag, to);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, hn::LowerHalf(half, values), to, pitch);
    store_blocks(half, hn::UpperHalf(half, values), to + hn::MaxLanes(half) * pitch, pitch);
  }
}

/// Four columns of kLanes rows: lane y of columns[x] is from[y · pitch + x].
HWY_INLINE void load_columns(const float* from, int64_t pitch, Floats (&columns)[4]) {
  HWY_UNROLL(4)
  for (int k = 0; k < 4; ++k) columns[k] = load_blocks(kFloats, from + k * pitch, pitch);
  transpose_blocks(kFloats, columns);
}

/// The reverse. It scrambles `columns`.
HWY_INLINE void store_columns(Floats (&columns)[4], float* to, int64_t pitch) {
  transpose_blocks(kFloats, columns);
  HWY_UNROLL(4)
  for (int k = 0; k < 4; ++k) store_blocks(kFloats, columns[k], to + k * pitch, pitch);
}

/// to[x · to_pitch + y] = from[y · from_pitch + x].
inline void transpose(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t height,
                      int64_t width) {
  constexpr hn::FixedTag<float, 4> kFour;
  for (int64_t y = 0; y < height; y += 4) {
    int64_t x = 0;
    for (; y + 4 <= height && x + 4 <= width; x += 4) {
      hn::Vec<decltype(kFour)> square[4];
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) square[k] = hn::LoadU(kFour, from + (y + k) * from_pitch + x);
      transpose_blocks(kFour, square);
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) hn::StoreU(square[k], kFour, to + (x + k) * to_pitch + y);
    }
    for (; x < width; ++x) {
      for (int64_t row = y; row < std::min(y + 4, height); ++row) to[x * to_pitch + row] = from[row * from_pitch + x];
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
