#include "voxelmill/tomo/correct/stripes.hpp"

#include <bit>
#include <cmath>

#include "voxelmill/core/options.hpp"
#include "voxelmill/device/early_compile.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/correct/column_faults.hpp"
#include "voxelmill/tomo/correct/stripes_simd.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

struct DeadColumns : Pointwise {
  static constexpr const char* kFile = "tomo/correct/dead_columns";
#include "voxelmill/tomo/correct/dead_columns.kernel"
};

struct Responses : Pointwise {
  static constexpr const char* kFile = "tomo/correct/stripes";
#include "voxelmill/tomo/correct/stripes.kernel"
};

Array quantiles_of(Queue& queue, const Array& sinogram) {
  // Every few views of a longer scan are plenty, and fit in any GPU's shared memory.
  const int64_t stride = ceil_div(sinogram.shape(0), 4096), views = ceil_div(sinogram.shape(0), stride);
  const int64_t rows = sinogram.shape(1), bins = sinogram.shape(2), pitch = stride * rows * bins;
  Array quantiles = queue.empty(DType::kF32, {rows, KNOTS, bins});
  if (queue.on_cpu()) {
    for (int64_t row = 0; row < rows; ++row) {
      tomo::column_quantiles(sinogram.data<float>() + row * bins, quantiles[row].data<float>(), views, bins, pitch,
                             KNOTS);
    }
    return quantiles;
  }
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(views)));
  queue.launch(queue.kernel("tomo/correct/quantiles", "sort_columns"), Grid::of_groups({bins, rows}, {256}),
               {sinogram, quantiles, LocalBytes{4 * padded}, views, padded, pitch, bins, KNOTS});
  return quantiles;
}

class StripeRemoval : public Step {
 public:
  StripeRemoval(const StagePtr& floats, const StripeOptions& options)
      : Step("remove_stripes", floats, floats->layout()), options_(options) {}

 private:
  void set_up(Queue& queue, const Execution&) override {
    for (const char* file : {DeadColumns::kFile, "tomo/correct/quantiles", Responses::kFile}) early_.start(queue, file);
  }

  Box widen(const Box& box) const override {
    Box wide = box;
    for (const int axis : {0, box.ndim() - 1}) wide.set_range(axis, 0, INT64_MAX, layout().shape[axis]);
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    return {5 * box.count() + (8 * KNOTS + 96) * (box.count() / box.size[0]), 2e-8 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Shape shape{in.box.size[0], tomo::rows_of(in.box.size), in.box.size.back()};
    Array live = in.data.reshape(shape);
    if (options_.dead) {
      const Array bridged = queue.empty(DType::kF32, shape);
      bridge_dead(queue, live, bridged, tomo::first_row_of(in.box));
      live = bridged;
    }
    options_.radius > 0 ? equalise(queue, live, out.data.reshape(shape), tomo::first_row_of(in.box))
                        : queue.copy(live, out.data.reshape(shape));
  }

  /// The axis's bin in a row, if it is known.
  std::optional<double> center_in(int64_t row) const {
    if (!options_.center) return std::nullopt;
    const double middle_row = static_cast<double>(tomo::rows_of(layout().shape) - 1) / 2;
    return *options_.center + std::tan(radians(options_.lean_deg)) * (static_cast<double>(row) - middle_row);
  }

  /// All sinograms are (views, rows, bins).
  void bridge_dead(Queue& queue, const Array& in, const Array& out, int64_t first_row) const {
    constexpr int64_t kRun = 16;
    const int64_t views = in.shape(0), rows = in.shape(1), bins = in.shape(2), parts = ceil_div(views, kRun);
    std::vector<float> centers(rows);
    for (int64_t row = 0; row < rows; ++row)
      centers[row] = static_cast<float>(center_in(first_row + row).value_or(static_cast<double>(bins - 1) / 2));
    const int reach = !options_.keep_rings || options_.radius == 0 ? -1 : options_.center ? 7 : 16;
    const Array axis = queue.upload(centers), measures = queue.empty(DType::kF32, {parts, rows, bins, 4});
    const Array suspicions = queue.empty(DType::kF32, {rows, bins}), dead = queue.empty(DType::kU8, {rows, bins});
    FOR_EACH_POINT(queue, DeadColumns, measure_columns, {bins, rows, parts}, in, measures, views, rows, bins, kRun);
    FOR_EACH_POINT(queue, DeadColumns, sum_measures, {rows * bins}, measures, rows * bins, parts);
    FOR_EACH_POINT(queue, DeadColumns, suspect_columns, {bins, rows}, measures, suspicions, views, bins,
                   options_.widest);
    FOR_EACH_POINT(queue, DeadColumns, flag_dead_columns, {bins, rows}, suspicions, dead, measures, axis, views, bins,
                   reach);
    FOR_EACH_POINT(queue, DeadColumns, bridge_dead_columns, {bins, rows, views}, in, out, dead, rows, bins);
  }

  void equalise(Queue& queue, const Array& in, const Array& out, int64_t first_row) const {
    const int64_t views = in.shape(0), rows = in.shape(1), bins = in.shape(2);
    const Array quantiles = quantiles_of(queue, in), excess = queue.empty(DType::kF32, quantiles.shape());
    const Array summaries = queue.empty(DType::kF32, {rows, bins, 4});
    FOR_EACH_POINT(queue, Responses, compare_quantiles, {bins, KNOTS, rows}, quantiles, excess, bins, options_.radius);
    FOR_EACH_POINT(queue, Responses, temper_excess, {bins, rows}, excess, quantiles, summaries, bins);
    const Array verdicts = queue.upload(verdicts_on(queue.to_host(summaries), first_row));
    FOR_EACH_POINT(queue, Responses, subtract_excess, {bins, views, rows}, in, out, quantiles, excess, verdicts, rows,
                   bins);
  }

  /// As subtract_excess takes them.
  std::vector<float> verdicts_on(const Array& summaries, int64_t first_row) const {
    const int64_t rows = summaries.shape(0), bins = summaries.shape(1);
    std::vector<float> verdicts(2 * rows * bins);
    parallel_for(rows, 1, [&](int64_t row, int64_t) {
      const auto* first = summaries.data<tomo::ColumnSummary>() + row * bins;
      const std::vector<tomo::ColumnSummary> columns(first, first + bins);
      const tomo::Mirror mirror = tomo::mirror_of_row(columns, center_in(first_row + row));
      const std::vector<float> real = options_.keep_rings ? real_shares(columns, mirror) : std::vector<float>(bins);
      const std::vector<float> offsets = band_offsets(columns, mirror, options_.radius + 1, options_.widest);
      for (int64_t bin = 0; bin < bins; ++bin) {
        verdicts[2 * (row * bins + bin)] = 1 - real[bin];
        verdicts[2 * (row * bins + bin) + 1] = offsets[bin];
      }
    });
    return verdicts;
  }

  StripeOptions options_;
  EarlyCompile early_;
};

}  // namespace

void StripeOptions::describe(OptionList& list) {
  list.add("radius", radius, "The widest stripe to remove, in bins").at_least(0).at_most(32);
  list.add("widest", widest, "The widest band with sharp edges to remove, in bins; 0 for none")
      .at_least(0)
      .at_most(1024);
  list.add("dead", dead, "Interpolate over columns that are stuck, flicker or respond wrongly");
  list.add("keep_rings", keep_rings, "Spare what is symmetric about the axis, such as a tube or a wire");
  list.add("center", center, "The bin onto which the axis projects, in the middle row; guessed if not given")
      .at_least(-1e6)
      .at_most(1e6);
  list.add("lean_deg", lean_deg, "The axis's lean, towards later bins in later rows").at_least(-45).at_most(45);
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
