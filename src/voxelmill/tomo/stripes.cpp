#include "voxelmill/tomo/stripes.hpp"

#include <bit>

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/frames.hpp"
#include "voxelmill/tomo/pointwise.hpp"
#include "voxelmill/tomo/stripes_simd.hpp"

namespace voxelmill {
namespace {

struct DeadColumns : Pointwise {
  static constexpr const char* kFile = "tomo/dead_columns";
#include "voxelmill/tomo/dead_columns.kernel"
};

/// All arrays are (views, rows, bins).
void bridge_dead(Queue& queue, const Array& in, const Array& out) {
  constexpr int64_t kRun = 8;
  const int64_t views = in.shape(0), rows = in.shape(1), bins = in.shape(2), parts = ceil_div(views, kRun);
  const Array measures = queue.empty(DType::kC64, {parts, rows, bins}), dead = queue.empty(DType::kU8, {rows, bins});
  FOR_EACH_POINT(queue, DeadColumns, measure_columns, {bins, rows, parts}, in, measures, views, rows, bins, kRun);
  FOR_EACH_POINT(queue, DeadColumns, sum_measures, {rows * bins}, measures, rows * bins, parts);
  FOR_EACH_POINT(queue, DeadColumns, flag_dead_columns, {bins, rows}, measures, dead, bins);
  FOR_EACH_POINT(queue, DeadColumns, bridge_dead_columns, {bins, rows, views}, in, out, dead, rows, bins);
}

void equalise(Queue& queue, const Array& in, const Array& out, int radius) {
  const int64_t views = in.shape(0), rows = in.shape(1), bins = in.shape(2), columns = rows * bins;
  if (queue.on_cpu()) {
    for (int64_t first = 0; first < columns; first += bins) {
      tomo::equalise_columns(in.data<float>() + first, out.data<float>() + first, views, bins, columns, radius);
    }
    return;
  }
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(views)));
  const bool in_shared = padded <= 2048 || 8 * padded <= std::min(queue.device().info().shared_bytes, 48 << 10) - 1024;
  const int64_t batch = in_shared ? columns : ceil_div(bins, 4);
  const Array sorted = queue.empty(DType::kI32, in.shape()), origins = queue.empty(DType::kI32, in.shape());
  const Array spilled = in_shared ? Array() : queue.empty(DType::kI64, {batch, padded});
  for (int64_t first = 0; first < columns; first += batch) {
    queue.launch(queue.kernel("tomo/stripes", "sort_columns", {{"IN_SHARED", in_shared}}),
                 Grid::of_groups({std::min(batch, columns - first)}, {256}),
                 {in, sorted, origins, LocalBytes{in_shared ? 8 * padded : 0}, spilled, views, padded, columns, first});
  }
  queue.launch(queue.kernel("tomo/stripes", "median_across_columns", {{"RADIUS", radius}}),
               Grid::cover({bins, views, rows}, {128}), {sorted, origins, out, rows, bins});
}

class StripeRemoval : public Step {
 public:
  StripeRemoval(const StagePtr& floats, const StripeOptions& options)
      : Step("remove_stripes", floats, floats->layout()), options_(options) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    for (const int axis : {0, box.ndim() - 1}) wide.set_range(axis, 0, INT64_MAX, layout().shape[axis]);
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    return {12 * box.count() + box.size[0] * (4 * box.size.back() + 1024), 2e-8 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Shape shape{in.box.size[0], tomo::rows_of(in.box.size), in.box.size.back()};
    Array live = in.data.reshape(shape);
    if (options_.dead) {
      const Array bridged = queue.empty(DType::kF32, shape);
      bridge_dead(queue, live, bridged);
      live = bridged;
    }
    options_.radius > 0 ? equalise(queue, live, out.data.reshape(shape), options_.radius)
                        : queue.copy(live, out.data.reshape(shape));
  }

  StripeOptions options_;
};

}  // namespace

void StripeOptions::describe(OptionList& list) {
  list.add("radius", radius, "The widest stripe to remove, in bins").at_least(0).at_most(tomo::kLargestStripeRadius);
  list.add("dead", dead, "Interpolate over columns that are stuck or flicker");
}

StagePtr remove_stripes(StagePtr sinogram, const StripeOptions& options) {
  check_options(options);
  tomo::check_scan(sinogram->layout(), "remove_stripes");
  return std::make_shared<StripeRemoval>(cast(std::move(sinogram), DType::kF32), options);
}

Image remove_stripes(const Image& sinogram, const StripeOptions& options, const Execution& execution) {
  return evaluate(remove_stripes(stage_of(sinogram), options), execution);
}

}  // namespace voxelmill
