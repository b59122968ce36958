#include <array>
#include <functional>
#include <vector>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/resample/axis_columns.hpp"
#include "voxelmill/stream/rounding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/resample/axis_columns_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/resample/merge-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Lines that are merged together, and share the loads of the picks and weights.
constexpr int kLines = 4;

/// Some results of a table, laid out by vectors of values.
struct Strip {
  /// Results [first, end), of `inner` values each.
  Strip(const AxisTable& table, int64_t first, int64_t end, int64_t inner)
      : low(table.starts[first]),
        high(table.starts[end - 1] + table.taps),
        inner(inner),
        taps(table.taps),
        values((end - first) * inner),
        bases(ceil_div(values, kLanes)),
        picks(bases.size() * kLanes),
        weights(picks.size() * taps) {
    for (int64_t i = first, value = 0; i < end; ++i) {
      const auto start = static_cast<int>((table.starts[i] - low) * inner);
      for (int s = 0; s < inner; ++s, ++value) {
        const int64_t vector = value / kLanes, lane = value % kLanes;
        if (lane == 0) bases[vector] = start;
        picks[value] = start + s - bases[vector];
        reach = std::max(reach, picks[value] / kLanes + 1);
        for (int64_t k = 0; k < taps; ++k) weights[(vector * taps + k) * kLanes + lane] = table.weights[i * taps + k];
      }
    }
  }

  int64_t low, high;  ///< The positions that are read, before clamping.
  int64_t inner, taps, values;
  int reach = 1;               ///< The most vectors that one tap picks from.
  std::vector<int> bases;      ///< For each vector, where its first tap's vectors start.
  std::vector<int> picks;      ///< For each value, how far beyond its base it lies.
  std::vector<float> weights;  ///< By vector, tap and lane.
};

template <Merge kMerge>
void pick_and_merge(const Strip& strip, const float* lines, int64_t pitch, float* out, int64_t out_pitch) {
  const int64_t taps = strip.taps, inner = strip.inner, vectors = std::ssize(strip.bases);
  const int reach = strip.reach, *bases = strip.bases.data(), *all_picks = strip.picks.data();
  const float* weights = strip.weights.data();
  for (int64_t vector = 0; vector < vectors; ++vector) {
    const Ints picks = hn::LoadU(kInts, all_picks + vector * kLanes);
    const auto lanes = hn::IndicesFromVec(kFloats, hn::And(picks, hn::Set(kInts, kLanes - 1)));
    const float* from = lines + bases[vector];
    Floats results[kLines], values[kLines];
    HWY_UNROLL(4)
    for (Floats& result : results) result = merge_start<kMerge>();
    for (int64_t k = 0; k < taps; ++k, from += inner, weights += kLanes) {
      HWY_UNROLL(4)
      for (int j = 0; j < kLines; ++j) values[j] = hn::TableLookupLanes(load(from + j * pitch), lanes);
      for (int further = kLanes; further < reach * kLanes; further += kLanes) {
        const auto is_nearer = hn::RebindMask(kFloats, hn::Lt(picks, hn::Set(kInts, further)));
        HWY_UNROLL(4)
        for (int j = 0; j < kLines; ++j)
          values[j] =
              hn::IfThenElse(is_nearer, values[j], hn::TableLookupLanes(load(from + j * pitch + further), lanes));
      }
      const Floats weight = load(weights);
      const auto counts = hn::Ne(weight, splat(0));
      HWY_UNROLL(4)
      for (int j = 0; j < kLines; ++j)
        results[j] = hn::IfThenElse(counts, merged<kMerge>(results[j], values[j], weight), results[j]);
    }
    HWY_UNROLL(4)
    for (int j = 0; j < kLines; ++j) store(results[j], out + j * out_pitch + vector * kLanes);
  }
}

/// `out` has shape (lines, values).
void merge_strip(Merge merge, const Strip& strip, const LineSource& source, const Array& out, int64_t place) {
  const auto pick = std::array{pick_and_merge<Merge::kWeightedSum>, pick_and_merge<Merge::kMinimum>,
                               pick_and_merge<Merge::kMaximum>}[static_cast<size_t>(merge)];
  const int64_t pitch = round_up((strip.high - strip.low) * strip.inner, kLanes) + strip.reach * kLanes;
  const int64_t out_pitch = round_up(strip.values, kLanes) + kLanes;
  parallel_for(out.shape(0), kLines * ceil_div(1 << 15, pitch + out_pitch), [&](int64_t first, int64_t end) {
    const Array scratch = Array::empty(DType::kF32, {kLines * (pitch + out_pitch)});
    float *lines = scratch.data<float>(), *results = lines + kLines * pitch;
    if (end - first < kLines) std::fill(lines, results, 0);
    for (int64_t top = first; top < end; top += kLines) {
      const int64_t count = std::min<int64_t>(kLines, end - top);
      for (int64_t j = 0; j < count; ++j) {
        read_clamped(source.length, strip.inner, strip.low - source.origin, lines + j * pitch, strip.high - strip.low,
                     std::bind_front(std::cref(source.read), top + j));
      }
      pick(strip, lines, pitch, results, out_pitch);
      for (int64_t j = 0; j < count; ++j) {
        const int64_t offset = (top + j) * out.strides()[0];
        store_averages(results + j * out_pitch, out.data() + offset, out.dtype(), strip.values,
                       place + offset / size_of(out.dtype()));
      }
    }
  });
}

void resample_columns_loop(const AxisTable& table, const LineSource& source, const Array& out, int64_t first,
                           int64_t place) {
  const int64_t count = out.shape(1), inner = out.shape(2), most = ceil_div(count, ceil_div(count * inner, 8192));
  const Array lines = out.reshape({-1, count * inner});
  for (int64_t i = 0; i < count; i += most) {
    const int64_t end = std::min(i + most, count);
    merge_strip(table.merge, Strip(table, first + i, first + end, inner), source,
                lines.slice(1, i * inner, end * inner), place + i * inner);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(resample_columns_loop);

void resample_columns(const AxisTable& table, const LineSource& source, const Array& out, int64_t first,
                      int64_t place) {
  HWY_DYNAMIC_DISPATCH(resample_columns_loop)(table, source, out, first, place);
}

}  // namespace voxelmill
#endif
