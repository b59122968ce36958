#include "voxelmill/filter/window/median.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/median_simd.hpp"
#include "voxelmill/filter/window/tile.hpp"
#include "voxelmill/filter/window/wide_windows.hpp"
#include "voxelmill/pixel/arithmetic.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

/// The most values for which a network of exchanges pays: they must fit a GPU thread's registers, or the CPU's cache.
constexpr int64_t kMostInRegisters = 125, kMostInCache = 2048;

/// A window, with what selects its median.
struct Selection {
  explicit Selection(const RadiusOptions& options) : radius(options.radius), radius_z(options.volume ? radius : 0) {
    if (has_own_network() || values > kMostInCache) return;
    exchanges = median_exchanges(static_cast<int>(values));
    if (values > kMostInRegisters) return;
    for (const auto [low, high] : exchanges) exchanges_text += fmt::format("X({},{})", low, high);
  }

  /// The smallest squares share sorted columns between pixels; see median_network.kernel.
  bool has_own_network() const { return radius_z == 0 && radius <= 2; }

  int radius, radius_z;
  int64_t side = 2 * radius + 1, values = side * side * (2 * radius_z + 1);
  std::vector<Exchange> exchanges;  ///< None if they would not pay.
  std::string exchanges_text;       ///< The same for a kernel.
};

void median_by_partition(const float* lines, int64_t rows, int64_t pitch, int64_t side, float* medians, int64_t count) {
  std::vector<float> window(rows * side);
  const auto middle = window.begin() + std::ssize(window) / 2;
  for (int64_t x = 0; x < count; ++x) {
    for (int64_t k = 0; k < rows; ++k) std::copy_n(lines + k * pitch + x, side, &window[k * side]);
    std::nth_element(window.begin(), middle, window.end());
    medians[x] = *middle;
  }
}

/// For arrays of shape (n, z, y, x).
void select_on_cpu(const Array& in, const Array& out, const Selection& selection) {
  const int radius = selection.radius, radius_z = selection.radius_z;
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3), size = size_of(in.dtype());
  const int64_t side = selection.side, rows = selection.values / side, strips = ceil_div(width, 256);
  const std::vector<Exchange>& exchanges = selection.exchanges;
  parallel_for(in.count() / width * strips, 1, [&](int64_t piece, int64_t) {
    const int64_t row = piece / strips, left = piece % strips * 256, count = std::min<int64_t>(256, width - left),
                  pitch = count + 2 * radius;
    const int64_t y = row % height, z = row / height % depth;
    std::vector<float> lines(rows * pitch + kMostLanes), results(count + kMostLanes);
    for (int64_t k = 0; k < rows; ++k) {
      const int64_t plane = std::clamp<int64_t>(z + k / side - radius_z, 0, depth - 1) - z;
      const int64_t source = row + plane * height + std::clamp<int64_t>(y + k % side - radius, 0, height - 1) - y;
      load_row_clamped(in.data() + source * width * size, in.dtype(), width, left - radius, &lines[k * pitch], pitch);
    }
    std::replace_if(
        lines.begin(), lines.end(), [](float value) { return std::isnan(value); }, INFINITY);
    exchanges.empty() ? median_by_partition(lines.data(), rows, pitch, side, results.data(), count)
                      : median_by_exchanges(exchanges, lines.data(), rows, pitch, side, results.data(), count);
    store_row(results.data(), out.data() + (row * width + left) * size, out.dtype(), count);
  });
}

void select_on_gpu(Queue& queue, const Array& in, const Array& out, const Selection& selection) {
  const Grid grid = Grid::cover({in.count()}, {256});
  // OpenCL drivers for the CPU take up to a minute to compile a long network.
  if (selection.values > (queue.device().info().is_gpu ? kMostInRegisters : 27)) {
    const Defines defines{{"T", in.dtype()}, {"OFFSET", in.dtype() == DType::kI16 ? 32768 : 0}};
    return queue.launch(
        queue.kernel("filter/window/median", "median_any", defines), grid,
        {in, out, in.shape(1), in.shape(2), in.shape(3), in.count(), selection.radius_z, selection.radius});
  }
  const Defines defines{{"T", in.dtype()},
                        {"SIDE", selection.side},
                        {"PLANES", 2 * selection.radius_z + 1},
                        {"EXCHANGES", selection.exchanges_text}};
  queue.launch(queue.kernel("filter/window/median", "median_in_registers", defines), grid,
               {in, out, in.shape(1), in.shape(2), in.shape(3), in.count()});
}

void take_medians(Queue& queue, const Array& in, const Array& out, const Selection& selection) {
  const int radius = selection.radius;
  const int64_t height = in.shape(-2), width = in.shape(-1);
  if (selection.has_own_network()) {
    if (!queue.on_cpu()) {
      return queue.launch(queue.kernel("filter/window/median", "median_tiles", {{"T", in.dtype()}, {"RADIUS", radius}}),
                          tile_grid(in), {in, out, height, width, rows_are_wide(in, out)});
    }
    const int64_t bands = ceil_div(height, 64);
    return parallel_for(in.shape(0) * bands, 1, [&](int64_t piece, int64_t) {
      median_rows(in[piece / bands], out[piece / bands], radius, piece % bands * 64,
                  std::min(piece % bands * 64 + 64, height));
    });
  }
  const Shape shape{in.shape(0), in.ndim() == 4 ? in.shape(1) : 1, height, width};
  queue.on_cpu() ? select_on_cpu(in.reshape(shape), out.reshape(shape), selection)
                 : select_on_gpu(queue, in.reshape(shape), out.reshape(shape), selection);
}

void take_wide_medians(Queue& queue, const Array& in, const Array& out, const Selection& selection,
                       const WideMedian& how) {
  const Array rounded = queue.empty(DType::kF32, in.shape());
  take_medians(queue, resident_as(queue, in, DType::kF32), rounded, selection);
  const Shape shape{in.shape(0), -1, in.shape(-2), in.shape(-1)};
  wide_medians(queue, in.reshape(shape), rounded, out.reshape(shape), how);
}

/// `above` and `below` are as in WideMedian.
WindowFilter window_of(const char* name, const RadiusOptions& options, float above = -1, float below = -1) {
  WindowFilter filter{.name = name, .halo = Shape(options.volume ? 3 : 2, options.radius)};
  const double values = std::pow(2 * options.radius + 1, filter.halo.size());
  filter.nanoseconds_per_element = values * (values <= 25 ? 0.1 : values <= kMostInCache ? 0.5 : 8);
  filter.run_wide = [above, below, selection = Selection(options)](Queue& queue, const Array& in, const Array& out) {
    take_wide_medians(queue, in, out, selection, {selection.radius, selection.radius_z, above, below});
  };
  return filter;
}

}  // namespace

void OutlierOptions::describe(OptionList& list) {
  list.add("threshold", threshold, "How far from the median a pixel may lie").at_least(0).required();
  window.describe(list);
  list.add("which", which, {"bright", "dark", "both"}, "Which outliers to replace");
}

StagePtr median(StagePtr input, const RadiusOptions& options) {
  check_options(options);
  WindowFilter filter = window_of("median", options);
  if (is_wide(input->layout().dtype)) filter.scratch_bytes_per_element = 8;
  filter.run = [selection = Selection(options)](Queue& queue, const Array& in, const Array& out) {
    take_medians(queue, in, out, selection);
  };
  return apply_filter(std::move(input), std::move(filter));
}

StagePtr remove_outliers(StagePtr input, const OutlierOptions& options) {
  check_options(options);
  const auto limit = static_cast<float>(*options.threshold);
  const float above = options.which == Outliers::kDark ? INFINITY : limit;
  const float below = options.which == Outliers::kBright ? INFINITY : limit;
  const Combination how{Formula::kOutlier, above, below};
  WindowFilter filter = window_of("remove_outliers", options.window, above, below);
  filter.scratch_bytes_per_element = 8;
  filter.run = [how, selection = Selection(options.window)](Queue& queue, const Array& in, const Array& out) {
    const Array medians = queue.empty(in.dtype(), in.shape());
    take_medians(queue, in, medians, selection);
    combine(queue, how, in, resident_as(queue, medians, DType::kF32), {}, out);
  };
  return apply_filter(std::move(input), std::move(filter));
}

}  // namespace voxelmill
