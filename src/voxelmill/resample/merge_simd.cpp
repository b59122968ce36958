#include <array>

#include "voxelmill/resample/merge.hpp"
#include "voxelmill/stream/rounding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/resample/merge_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/resample/merge-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

using Rows = std::span<const WeightedRow>;
/// Enough independent results to hide the latency of a step.
constexpr int kResults = 8;

/// kResults vectors from element `first`. Minima and maxima start from an infinity, which takes fewer steps than from
/// NaN. If one is still there at the end, the result is false and `out` must be made again.
template <Merge kMerge, class T>
HWY_INLINE bool merge_quickly(Rows rows, int64_t first, float* out) {
  constexpr bool kSums = kMerge == Merge::kWeightedSum;
  const Floats start = splat(kSums ? 0 : kMerge == Merge::kMinimum ? INFINITY : -INFINITY);
  Floats results[kResults];
  HWY_UNROLL(8)
  for (Floats& result : results) result = start;
  for (const WeightedRow& row : rows) {
    const T* values = static_cast<const T*>(row.values) + first;
    const Floats weight = splat(row.weight);
    HWY_UNROLL(8)
    for (int j = 0; j < kResults; ++j) {
      const Floats value = load(values + j * kLanes);
      results[j] = kSums ? hn::MulAdd(value, weight, results[j])
                         : hn::IfThenElse(beats<kMerge>(value, results[j]), value, results[j]);
    }
  }
  auto untouched = hn::Lt(start, start);
  HWY_UNROLL(8)
  for (int j = 0; j < kResults; ++j) {
    untouched = hn::Or(untouched, hn::Eq(results[j], start));
    store(results[j], out + j * kLanes);
  }
  return kSums || hn::AllFalse(kFloats, untouched);
}

/// Elements [first, first + count) of the rows, into the start of `out`.
template <Merge kMerge, class T>
void merge_as_floats(Rows rows, int64_t first, int64_t count, float* out) {
  constexpr int64_t kRun = int64_t{kResults} * kLanes;
  for (int64_t start = 0; start < count; start += kRun) {
    if (start + kRun <= count && merge_quickly<kMerge, T>(rows, first + start, out + start)) continue;
    for (int64_t i = start; i < std::min(start + kRun, count); i += kLanes) {
      Floats result = merge_start<kMerge>();
      for (const WeightedRow& row : rows) {
        result = merged<kMerge>(result, load_some(static_cast<const T*>(row.values) + first + i, count - i),
                                splat(row.weight));
      }
      store_some(result, out + i, count - i);
    }
  }
}

/// Integers need no converting, and more of them fit a vector. Returns how many elements are done.
template <Merge kMerge, class T>
int64_t pick_integers(Rows rows, T* out, int64_t count) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kStep = hn::MaxLanes(tag), kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kStep <= count; i += kVectors * kStep) {
    hn::Vec<decltype(tag)> results[kVectors];
    HWY_UNROLL(4)
    for (auto& result : results)
      result = hn::Set(tag, kMerge == Merge::kMinimum ? hwy::LimitsMax<T>() : hwy::LimitsMin<T>());
    for (const WeightedRow& row : rows) {
      HWY_UNROLL(4)
      for (int j = 0; j < kVectors; ++j) {
        const auto values = hn::LoadU(tag, static_cast<const T*>(row.values) + i + j * kStep);
        results[j] = kMerge == Merge::kMinimum ? hn::Min(results[j], values) : hn::Max(results[j], values);
      }
    }
    HWY_UNROLL(4)
    for (int j = 0; j < kVectors; ++j) hn::StoreU(results[j], tag, out + i + j * kStep);
  }
  return i;
}

template <Merge kMerge, class T>
void merge_typed(Rows rows, void* out, DType out_type, int64_t count, int64_t place) {
  if (out_type == DType::kF32) return merge_as_floats<kMerge, T>(rows, 0, count, static_cast<float*>(out));
  int64_t first = 0;
  if constexpr (kMerge != Merge::kWeightedSum && std::is_integral_v<T>) {
    if (out_type == dtype_of<T>()) first = pick_integers<kMerge>(rows, static_cast<T*>(out), count);
  }
  constexpr int64_t kBlock = 512;
  HWY_ALIGN float results[kBlock];
  for (; first < count; first += kBlock) {
    const int64_t length = std::min(kBlock, count - first);
    merge_as_floats<kMerge, T>(rows, first, length, results);
    store_averages(results, static_cast<std::byte*>(out) + first * size_of(out_type), out_type, length, place + first);
  }
}

void merge_loop(Merge merge, Rows rows, DType type, void* out, DType out_type, int64_t count, int64_t place) {
  with_native_type(type, [&]<class T>(T) {
    const std::array loops{merge_typed<Merge::kWeightedSum, T>, merge_typed<Merge::kMinimum, T>,
                           merge_typed<Merge::kMaximum, T>};
    loops[static_cast<size_t>(merge)](rows, out, out_type, count, place);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(merge_loop);

void merge_rows(Merge merge, std::span<const WeightedRow> rows, DType type, void* out, DType out_type, int64_t count,
                int64_t place) {
  HWY_DYNAMIC_DISPATCH(merge_loop)(merge, rows, type, out, out_type, count, place);
}

}  // namespace voxelmill
#endif
