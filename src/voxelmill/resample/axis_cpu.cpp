#include "voxelmill/resample/axis_cpu.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/resample/axis_columns.hpp"

namespace voxelmill {
namespace {

/// An axis with more values than this after it has rows long enough to merge whole.
constexpr int64_t kMostInner = 8;
/// Beyond this, a vector of results reads so many vectors that resample_lines is quicker than resample_columns.
constexpr double kWidestColumnSpacing = 4;

/// Values [left, left + width) of one of the outer · count rows of the result.
void merge_row(const AxisTile& pass, const Array& in, int64_t row, int64_t left, int64_t width, void* to, DType type) {
  thread_local std::vector<WeightedRow> rows;
  rows.clear();
  const AxisTable& table = pass.table;
  const int64_t i = pass.first + row % pass.count, top = row / pass.count * pass.length, size = size_of(in.dtype());
  for (int64_t k = 0; k < table.taps; ++k) {
    const int64_t source = top + std::clamp<int64_t>(table.starts[i] + k - pass.origin, 0, pass.length - 1);
    const float weight = table.weights[i * table.taps + k];
    if (weight != 0) rows.push_back({in.data() + (source * pass.inner + left) * size, weight});
  }
  merge_rows(table.merge, rows, in.dtype(), to, type, width, pass.place + row * pass.inner + left);
}

void merge_planes(const AxisTile& pass, const Array& in, const Array& out) {
  constexpr int64_t kStrip = 2048;
  const int64_t inner = pass.inner, strips = ceil_div(inner, kStrip);
  const int64_t grain = ceil_div(1 << 15, std::min(inner, kStrip) * pass.table.taps);
  parallel_for(out.count() / inner * strips, grain, [&](int64_t from, int64_t to) {
    for (int64_t piece = from; piece < to; ++piece) {
      const int64_t left = piece % strips * kStrip, row = piece / strips;
      merge_row(pass, in, row, left, std::min(kStrip, inner - left),
                out.data() + (row * inner + left) * size_of(out.dtype()), out.dtype());
    }
  });
}

}  // namespace

bool suits_columns(const AxisTile& pass) {
  return pass.inner <= kMostInner && pass.table.spacing > 0 && pass.table.spacing <= kWidestColumnSpacing;
}

void resample_on_cpu(const AxisTile& pass, const Array& in, const Array& out) {
  if (pass.inner > kMostInner) return merge_planes(pass, in, out);
  const Array from = in.reshape({-1, pass.length, pass.inner}), to = out.reshape({-1, pass.count, pass.inner});
  if (suits_columns(pass)) {
    const auto read = [&](int64_t line, int64_t left, int64_t width, float* values) {
      load_row(in.data() + (line * pass.length * pass.inner + left) * size_of(in.dtype()), in.dtype(), values, width);
    };
    return resample_columns(pass.table, {pass.origin, pass.length, read}, to, pass.first, pass.place);
  }
  parallel_for(to.shape(0), kMostLanes * ceil_div(1 << 11, pass.length * pass.inner), [&](int64_t top, int64_t bottom) {
    resample_lines(pass.table, from.slice(0, top, bottom), pass.origin, to.slice(0, top, bottom), pass.first,
                   pass.place + top * pass.count * pass.inner);
  });
}

void resample_two_axes_on_cpu(const AxisTile& down, const AxisTile& across, const Array& in, const Array& out) {
  const auto read = [&](int64_t line, int64_t left, int64_t width, float* values) {
    merge_row(down, in, line, left, width, values, DType::kF32);
  };
  resample_columns(across.table, {across.origin, across.length, read}, out.reshape({-1, across.count, across.inner}),
                   across.first, across.place);
}

}  // namespace voxelmill
