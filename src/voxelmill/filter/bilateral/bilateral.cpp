#include "voxelmill/filter/bilateral/bilateral.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/denoise/noise_fit.hpp"
#include "voxelmill/denoise/stabilise.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/bilateral/bilateral_simd.hpp"
#include "voxelmill/filter/window/tile.hpp"
#include "voxelmill/resample/sample_windows.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

// As in pairs.kernel.
constexpr int kPairsRadius = 12, kPairsThreads = 128;

/// The factor that turns x² / 2σ² into an exponent of 2, as (x · factor)². Bounded, so that its square is a float.
float exponent_scale(double sigma) {
  return static_cast<float>(std::clamp(std::sqrt(std::numbers::log2e / 2) / sigma, 1e-18, 1e18));
}

/// The rows of a band that finish soonest. Each band is worked `radius` rows past its end, so long ones waste least,
/// but there must be enough for every multiprocessor, which holds `resident` groups and is slow with a single one.
int64_t best_band_rows(const Array& frames, int radius, int64_t across, int64_t units, int resident) {
  const int64_t height = frames.shape(1), useful = kPairsThreads - 2 * ceil_div(radius, 4);
  int64_t best = height, least = INT64_MAX;
  for (const int per_unit : {1, 2, resident, 2 * resident, 4 * resident, 8 * resident}) {
    const int64_t bands = std::max<int64_t>(units * per_unit * useful / (across * frames.shape(0)), 1);
    const int64_t rows = ceil_div(height, bands);
    const int64_t groups = ceil_div(ceil_div(height, rows) * frames.shape(0) * across, units * useful);
    const int64_t time = (rows + radius) * (2 * groups + ceil_div(groups, resident));
    if (time < least) best = rows, least = time;
  }
  return best;
}

/// Pixels are multiplied by range_scale. That loses nothing that matters unless sigma is near their own precision.
void weigh_pairs_on_gpu(Queue& queue, const Array& frames, const Array& out, const BilateralWindow& window) {
  const int radius = window.radius;
  std::array<float, kPairsRadius + 1> exponents{};
  for (int d = 0; d <= radius; ++d) exponents[d] = window.space_exponent(d * d);
  // A thread keeps twelve registers for each row of the radius.
  const int resident = radius <= 2 ? 6 : radius <= 4 ? 4 : radius <= 7 ? 3 : 2;
  const DeviceInfo& info = queue.device().info();
  const int64_t height = frames.shape(1), width = frames.shape(2), halo = ceil_div(radius, 4);
  const int64_t across = ceil_div(width, 4) + 2 * halo;
  const int64_t rows = best_band_rows(frames, radius, across, info.compute_units, resident);
  const int64_t bands = ceil_div(height, rows), threads = frames.shape(0) * bands * across;
  const Defines defines{
      {"T", frames.dtype()}, {"RADIUS", radius}, {"GROUPS", resident}, {"UNROLLED", info.is_gpu && radius <= 5}};
  queue.launch(queue.kernel("filter/bilateral/pairs", "bilateral_pairs", defines),
               Grid::of_groups({ceil_div(threads - 2 * halo, kPairsThreads - 2 * halo)}, {kPairsThreads}),
               {frames, out, Bytes(exponents), window.range_scale, height, width, rows_are_wide(frames, out), rows,
                bands, across, threads, window.place});
}

void filter_on_gpu(Queue& queue, const Array& in, const Array& out, const BilateralWindow& window) {
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3), samples = in.shape(4);
  if (window.radius_z == 0 && samples == 1 && window.radius <= kPairsRadius) {
    return weigh_pairs_on_gpu(queue, in.reshape({-1, height, width}), out, window);
  }
  const int64_t threads = in.shape(0) * depth * height * ceil_div(width, 4);
  queue.launch(queue.kernel("filter/bilateral/bilateral", "bilateral_any", {{"T", in.dtype()}, {"SAMPLES", samples}}),
               Grid::cover({threads}, {256}),
               {in, out, depth, height, width, threads, window.radius_z, window.radius,
                -window.space_scale * window.space_scale, window.range_scale, window.place});
}

/// A block's halo is worked twice, so it is as large as the second-level cache allows. The last ones shrink, so that
/// threads which take them in order finish together.
std::vector<Box> plan_blocks(int64_t planes, int64_t height, int64_t width) {
  const int64_t strip = ceil_div(width, ceil_div(width, 3072));
  int64_t rows_left = planes * ceil_div(width, strip) * height;
  std::vector<Box> blocks;
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t x = 0; x < width; x += strip) {
      for (int64_t y = 0; y < height;) {
        const int64_t band = std::clamp<int64_t>(rows_left / (2 * int64_t{thread_count()}), 32, 256);
        const int64_t rows = ceil_div(height - y, ceil_div(height - y, band));
        blocks.push_back({{plane, y, x}, {1, rows, std::min(strip, width - x)}});
        y += rows, rows_left -= rows;
      }
    }
  }
  return blocks;
}

void filter_on_cpu(const Array& in, const Array& out, const BilateralWindow& window) {
  const int64_t planes = in.shape(0) * in.shape(1), height = in.shape(2), width = in.shape(3);
  if (window.radius_z > 0 || in.shape(4) > 1) {
    return parallel_for(planes * height, 1, [&](int64_t row, int64_t) { bilateral_row(in, out, window, row); });
  }
  const std::vector<Box> blocks = plan_blocks(planes, height, width);
  std::atomic<size_t> next = 0;
  parallel_for(std::min<int64_t>(thread_count(), std::ssize(blocks)), 1, [&](int64_t, int64_t) {
    for (size_t i = next++; i < blocks.size(); i = next++) bilateral_block(in, out, window, blocks[i]);
  });
}

/// Applies a filter to values whose noise is made 1 at every brightness. Without noise, the input stays as it is.
StagePtr in_units_of_noise(const StagePtr& input, WindowFilter filter) {
  const Layout& layout = input->layout();
  const std::vector<int> plane = spatial_axes(layout, 2, "bilateral");
  std::vector<int> order(layout.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](int axis) { return axis != plane[0] && axis != plane[1]; });
  const auto noise = std::make_shared<NoiseModel>();
  filter.set_up = [noise, frames = transpose(input, order)](Queue& queue, const Stage&) {
    const Shape& shape = frames->layout().shape;
    if (std::min(shape.back(), shape[shape.size() - 2]) < 8) return;
    *noise = fit_noise(noise_blocks(sample_windows(queue, *frames, 1)), NoiseDepth::kNone);
  };
  filter.average = [noise, smooth = filter.average](Queue& queue, const Array& in, const Array& out, int64_t place) {
    if (noise->is_silent()) return queue.copy(in, out);
    smooth(queue, stabilised(queue, in, *noise), out, place);
    undo_stabilising(queue, in, out, *noise);
  };
  filter.scratch_bytes_per_element = 4;
  const DType dtype = filter.dtype.value_or(layout.dtype);
  filter.dtype = DType::kF32;
  return round_averages(apply_filter(input, std::move(filter)), dtype);
}

StagePtr filtered(StagePtr input, const BilateralOptions& options) {
  const Layout& layout = input->layout();
  const int64_t samples = layout.has_color() ? layout.shape[layout.axis('S')] : 1;
  require(samples <= 4, "bilateral takes at most 4 colour samples, but the image has shape {} and axes '{}'",
          to_text(layout.shape), layout.axes);
  const BilateralWindow window{
      .radius = options.radius,
      .radius_z = options.volume ? options.radius : 0,
      .space_scale = exponent_scale(options.sigma_space.value_or(std::max(1.0, options.radius / 2.0))),
      .range_scale = exponent_scale(options.sigma_range.value_or(2.5 * std::sqrt(samples))),
  };
  WindowFilter filter{.name = "bilateral",
                      .halo = Shape(options.volume ? 3 : 2, options.radius),
                      .joins_color = true,
                      .dtype = options.dtype};
  filter.nanoseconds_per_element = 0.2 * std::pow(2 * options.radius + 1, filter.halo.size());
  filter.average = [window, samples](Queue& queue, const Array& in, const Array& out, int64_t place) {
    BilateralWindow own = window;
    own.place = place;
    const int y = window.radius_z > 0 ? 2 : 1;
    const Shape shape{in.shape(0), y == 2 ? in.shape(1) : 1, in.shape(y), in.shape(y + 1), samples};
    queue.on_cpu() ? filter_on_cpu(in.reshape(shape), out.reshape(shape), own)
                   : filter_on_gpu(queue, in.reshape(shape), out.reshape(shape), own);
  };
  if (options.sigma_range) return apply_filter(std::move(input), std::move(filter));
  if (!has_marked_gaps(layout)) return in_units_of_noise(input, filter);
  const DType dtype = std::exchange(filter.dtype, DType::kF32).value_or(layout.dtype);
  return around_gaps(input, dtype, [&](const StagePtr& filled) { return in_units_of_noise(filled, filter); });
}

}  // namespace

void BilateralOptions::describe(OptionList& list) {
  list.add("radius", radius, "Half the width of the square window, in pixels").at_least(1).at_most(64);
  list.add("sigma_space", sigma_space, "Falloff with distance, in pixels; half the radius if not given, and at least 1")
      .above(0);
  list.add("sigma_range", sigma_range,
           "Falloff with difference in value; 2.5 times the noise at each brightness if not given")
      .above(0);
  list.add("volume", volume, "Filter in 3D, across planes too");
  list.add("dtype", dtype, kResultTypeHelp);
}

StagePtr bilateral(StagePtr input, const BilateralOptions& options) {
  check_options(options);
  return with_references(std::move(input), options.volume,
                         [&](StagePtr frames) { return filtered(std::move(frames), options); });
}

Image bilateral(const Image& image, const BilateralOptions& options, const Execution& execution) {
  return evaluate(bilateral(stage_of(image), options), execution);
}

}  // namespace voxelmill
