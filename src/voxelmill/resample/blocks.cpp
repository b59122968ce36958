#include "voxelmill/resample/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kBlockStrip = 1024;

/// `width` neighbouring results, whose blocks start at element `source` of the input.
struct BlockStrip {
  int64_t source, target, width;
};

template <class T>
void pick_in_strip(const AxisTile& pass, const T* in, T* out, int64_t width) {
  std::copy_n(in, width, out);
  for (int64_t k = 1; k < pass.table.taps; ++k) fold_extremes(pass.table.merge, in + k * pass.inner, out, width);
}

void add_up_strip(const AxisTile& pass, const Array& in, const BlockStrip& strip, double* sums) {
  const int64_t taps = pass.table.taps, width = strip.width;
  const auto add_rows = [&]<class T>(T) {
    const T* row = in.data<T>() + strip.source;
    for (int64_t k = 0; k < taps; ++k, row += pass.inner) {
      for (int64_t i = 0; i < width; ++i) sums[i] += static_cast<double>(row[i]);
    }
  };
  if (is_wide(in.dtype())) return with_wide_type(in.dtype(), add_rows);
  if (width < 16) return with_native_type(in.dtype(), add_rows);
  // Short sums of 16-bit values are exact in float32, where the vector loops are.
  std::array<WeightedRow, kLongestPlainSum> rows{};
  std::array<float, kBlockStrip> part{};
  for (int64_t first = 0; first < taps; first += kLongestPlainSum) {
    check_cancelled();
    const int64_t count = std::min(kLongestPlainSum, taps - first);
    for (int64_t k = 0; k < count; ++k)
      rows[k] = {in.data() + (strip.source + (first + k) * pass.inner) * size_of(in.dtype()), 1};
    merge_rows(Merge::kWeightedSum, std::span(rows).first(count), in.dtype(), part.data(), DType::kF32, width);
    for (int64_t i = 0; i < width; ++i) sums[i] += part[i];
  }
}

void merge_block_strip(const AxisTile& pass, const Array& in, const Array& out, const BlockStrip& strip) {
  if (pass.table.merge != Merge::kWeightedSum) {
    return with_wide_type(in.dtype(), [&]<class T>(T) {
      pick_in_strip(pass, in.data<T>() + strip.source, out.data<T>() + strip.target, strip.width);
    });
  }
  std::array<double, kBlockStrip> sums;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::fill_n(sums.begin(), strip.width, 0);
  add_up_strip(pass, in, strip, sums.data());
  for (int64_t i = 0; i < strip.width; ++i) {
    const double result = sums[i] / static_cast<double>(pass.table.divisor);
    if (out.dtype() == DType::kF64) {
      out.data<double>()[strip.target + i] = result;
    } else {
      out.data<float>()[strip.target + i] = static_cast<float>(result);
    }
  }
}

}  // namespace

void merge_blocks(Queue& queue, const AxisTile& pass, const Array& in, const Array& out) {
  const AxisTable& table = pass.table;
  if (!queue.on_cpu()) {
    require_support(queue, in.dtype());
    require_support(queue, out.dtype());
    const Defines defines{{"IN", in.dtype()}, {"OUT", out.dtype()}, {"MERGE", static_cast<int>(table.merge)}};
    return queue.launch(queue.kernel("resample/blocks", "merge_blocks", defines), Grid::cover({out.count()}, {128}),
                        {in, out, table.taps, table.divisor, pass.inner, out.count()});
  }
  // A tile holds whole blocks, so row i of the result comes from the input's rows from i · taps on.
  const int64_t strips = ceil_div(pass.inner, kBlockStrip);
  const int64_t grain = ceil_div(1 << 16, std::min(pass.inner, kBlockStrip) * table.taps);
  parallel_for(out.count() / pass.inner * strips, grain, [&](int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) {
      const int64_t row = piece / strips, left = piece % strips * kBlockStrip;
      merge_block_strip(
          pass, in, out,
          {row * table.taps * pass.inner + left, row * pass.inner + left, std::min(kBlockStrip, pass.inner - left)});
    }
  });
}

}  // namespace voxelmill
