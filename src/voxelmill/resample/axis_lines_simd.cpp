#include <array>

#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/resample/axis_table.hpp"
#include "voxelmill/stream/rounding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/resample/axis_lines_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/transpose-inl.hpp"
#include "voxelmill/resample/merge-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Values of a line that are held at once. Just off a power of two, so that lines fall in different sets of the cache.
constexpr int64_t kHeld = 272;

/// Folds taps [from, to) of results [first, end) into `results`. A vector holds one value of each of kLanes lines, and
/// `values` starts at position `origin`.
template <Merge kMerge>
void fold_taps(const AxisTable& table, int64_t first, int64_t end, int64_t from, int64_t to, int64_t inner,
               const float* values, int64_t origin, float* results) {
  const int64_t taps = table.taps;
  for (int64_t i = first; i < end; ++i) {
    const float* weights = &table.weights[i * taps];
    const int64_t start = table.starts[i] - origin;
    for (int64_t s = 0; s < inner; ++s, results += kLanes) {
      Floats result = from == 0 ? merge_start<kMerge>() : load(results);
      for (int64_t k = from; k < to; ++k) {
        if (weights[k] != 0)
          result = merged<kMerge>(result, load(values + ((start + k) * inner + s) * kLanes), splat(weights[k]));
      }
      store(result, results);
    }
  }
}

void resample_lines_loop(const AxisTable& table, const Array& in, int64_t origin, const Array& out, int64_t first,
                         int64_t place) {
  const auto fold = std::array{fold_taps<Merge::kWeightedSum>, fold_taps<Merge::kMinimum>,
                               fold_taps<Merge::kMaximum>}[static_cast<size_t>(table.merge)];
  const int64_t length = in.shape(1), count = out.shape(1), inner = in.shape(2), most = kHeld / inner;
  const int64_t in_size = size_of(in.dtype()), out_size = size_of(out.dtype());
  HWY_ALIGN float lines[kLanes * kHeld] = {}, values[kLanes * kHeld], results[kLanes * kHeld];
  for (int64_t top = 0; top < in.shape(0); top += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, in.shape(0) - top);
    for (int64_t i = first, end = first + 1; i < first + count; i = end++) {
      while (end < first + count && end - i < most && table.starts[end] - table.starts[i] + table.taps <= most) ++end;
      for (int64_t from = 0; from < table.taps; from += most) {
        const int64_t to = std::min(from + most, table.taps), low = table.starts[i] + from,
                      high = table.starts[end - 1] + to;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const std::byte* line = in.data() + (top + lane) * length * inner * in_size;
          read_clamped(
              length, inner, low - origin, lines + lane * kHeld, high - low,
              [&](int64_t at, int64_t run, float* held) { load_row(line + at * in_size, in.dtype(), held, run); });
        }
        transpose(lines, kHeld, values, kLanes, kLanes, (high - low) * inner);
        fold(table, i, end, from, to, inner, values, low, results);
      }
      transpose(results, kLanes, lines, kHeld, (end - i) * inner, kLanes);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const int64_t offset = ((top + lane) * count + i - first) * inner;
        store_averages(lines + lane * kHeld, out.data() + offset * out_size, out.dtype(), (end - i) * inner,
                       place + offset);
      }
    }
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(resample_lines_loop);

void resample_lines(const AxisTable& table, const Array& in, int64_t origin, const Array& out, int64_t first,
                    int64_t place) {
  HWY_DYNAMIC_DISPATCH(resample_lines_loop)(table, in, origin, out, first, place);
}

}  // namespace voxelmill
#endif
