#include "voxelmill/resample/axis_gpu.hpp"

#include <algorithm>
#include <cstring>

#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kMostTapsInOneLaunch = 4;

Defines variant(const AxisTile& pass, const Array& in, const Array& out) {
  return {{"IN", in.dtype()}, {"OUT", out.dtype()}, {"MERGE", static_cast<int>(pass.table.merge)}};
}

}  // namespace

std::vector<ResidentTable> upload_tables(Queue& queue, const std::vector<AxisPass>& passes) {
  int64_t words = 0;
  for (const auto& [axis, table] : passes) words += std::ssize(table.starts) + std::ssize(table.weights);
  const Array staged = queue.staging(DType::kI32, {words});
  int* word = staged.data<int>();
  for (const auto& [axis, table] : passes) {
    word = std::copy(table.starts.begin(), table.starts.end(), word);
    std::memcpy(word, table.weights.data(), table.weights.size() * sizeof(float));
    word += table.weights.size();
  }
  Array rest = queue.resident(staged);
  const auto next = [&](DType type, int64_t count) {
    const Array part = rest.reinterpret(type, {count});
    rest = rest.slice(0, count, rest.count());
    return part;
  };
  std::vector<ResidentTable> tables;
  tables.reserve(passes.size());
  for (const auto& [axis, table] : passes)
    tables.push_back({next(DType::kI32, std::ssize(table.starts)), next(DType::kF32, std::ssize(table.weights))});
  return tables;
}

void resample_on_gpu(Queue& queue, const AxisTile& pass, const ResidentTable& table, const Array& in,
                     const Array& out) {
  Defines defines = variant(pass, in, out);
  defines.emplace_back("INDEX", out.count() <= INT32_MAX ? DType::kU32 : DType::kI64);
  queue.launch(queue.kernel("resample/axis_table", "resample_axis", defines),
               Grid::of_groups({ceil_div(out.count(), 1024)}, {256}),
               {in, out, table.starts, table.weights, pass.table.taps, pass.first, pass.count, pass.origin, pass.length,
                pass.inner, out.count(), pass.place});
}

bool suits_one_launch(const AxisTile& down, const AxisTile& across) {
  const int64_t row_in = across.length * across.inner, row_out = across.count * across.inner;
  return down.table.merge == across.table.merge &&
         std::max(down.table.taps, across.table.taps) <= kMostTapsInOneLaunch && row_out >= 48 &&
         std::max(row_in, row_out) <= kLongestTableAxis;
}

void resample_two_axes_on_gpu(Queue& queue, const AxisTile& down, const AxisTile& across,
                              std::span<const ResidentTable> tables, const Array& in, const Array& out) {
  Defines defines = variant(down, in, out);
  defines.insert(defines.end(), {{"TAPS_Y", down.table.taps}, {"TAPS_X", across.table.taps}});
  const int64_t row = across.count * across.inner, frames = out.count() / row / down.count;
  const auto span_of = [](const AxisTile& pass) {
    return std::array{static_cast<int>(pass.first), static_cast<int>(pass.count), static_cast<int>(pass.origin),
                      static_cast<int>(pass.length)};
  };
  queue.launch(queue.kernel("resample/two_axes", "resample_two_axes", defines),
               Grid::of_groups({frames * ceil_div(down.count, 32) * ceil_div(row, 128)}, {32, 8}),
               {in, out, tables[0].starts, tables[0].weights, Bytes(span_of(down)), tables[1].starts, tables[1].weights,
                Bytes(span_of(across)), across.inner, across.place});
}

}  // namespace voxelmill
