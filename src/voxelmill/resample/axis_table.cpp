#include "voxelmill/resample/axis_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/axis_gpu.hpp"
#include "voxelmill/resample/blocks.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout resampled_layout(Layout layout, const std::vector<AxisPass>& passes, DType dtype) {
  layout.dtype = dtype;
  for (const auto& [axis, table] : passes) {
    if (table.spacing == 0) {
      layout.remove_axis(axis);
    } else {
      layout.resample_axis(axis, std::ssize(table.starts), edge_to_edge(table.spacing));
    }
  }
  return layout;
}

bool keeps_brightness(const AxisTable& table) {
  const double sum = std::accumulate(table.weights.begin(), table.weights.begin() + table.taps, 0.0);
  return table.spacing > 0 && (table.merge != Merge::kWeightedSum || std::abs(sum - 1) < 1e-4);
}

/// The type in which merge_blocks works on these passes, if it takes that to keep their results right.
std::optional<DType> careful_type(const std::vector<AxisPass>& passes, DType input, DType wanted) {
  const AxisTable& table = passes[0].table;
  if (table.divisor == 0) return std::nullopt;
  if (table.merge != Merge::kWeightedSum) return is_wide(input) ? std::optional(input) : std::nullopt;
  if (wanted == DType::kF64 || (is_wide(wanted) && table.divisor == 1)) return DType::kF64;
  const auto is_long = [](const AxisPass& pass) { return pass.table.taps > kLongestPlainSum; };
  return std::ranges::any_of(passes, is_long) ? std::optional(DType::kF32) : std::nullopt;
}

class ResampleAxes : public Step {
 public:
  ResampleAxes(const StagePtr& input, std::vector<AxisPass> passes, DType dtype, bool is_careful)
      : Step("resample", input, resampled_layout(input->layout(), passes, dtype)),
        passes_(std::move(passes)),
        is_careful_(is_careful) {}

 private:
  /// The box that each pass reads, and then the result's, with its axis put back if that was dropped.
  std::vector<Box> boxes_for(Box box) const {
    if (passes_[0].table.spacing == 0) {
      box.start.insert(box.start.begin() + passes_[0].axis, 0);
      box.size.insert(box.size.begin() + passes_[0].axis, 1);
    }
    std::vector<Box> boxes(passes_.size() + 1, box);
    for (size_t i = passes_.size(); i-- > 0; boxes[i] = box) {
      const auto& [axis, table] = passes_[i];
      const int64_t length = input()->layout().shape[axis];
      box.set_range(axis, std::min<int64_t>(table.starts[box.start[axis]], length - 1),
                    std::max<int64_t>(table.starts[box.end(axis) - 1] + table.taps, 1), length);
    }
    return boxes;
  }

  Box input_box(const Box& box) const override { return boxes_for(box)[0]; }

  Cost own_cost(const Box& box) const override {
    const std::vector<Box> boxes = boxes_for(box);
    Cost cost{is_averaging() && rounds_afterwards(box, layout()) ? 4 * box.count() : 0};
    for (size_t i = 0; i < passes_.size(); ++i) {
      if (i > 0) cost.bytes += boxes[i].count() * std::max(size_of(layout().dtype), 4);
      cost.core_seconds += 5e-10 * static_cast<double>(boxes[i + 1].count() * passes_[i].table.taps);
    }
    return cost;
  }

  void set_up(Queue& queue, const Execution&) override {
    if (!queue.on_cpu() && !is_careful_) tables_ = upload_tables(queue, passes_);
  }

  bool is_averaging() const { return passes_.back().table.merge == Merge::kWeightedSum; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    if (!is_averaging()) return run_passes(queue, in.data, out, 0);
    compute_averages(queue, out, layout().shape, [&](const Array& target, int64_t place) {
      run_passes(queue, in.data, {out.box, target}, place);
    });
  }

  /// Only the last pass rounds, so `place` means nothing to the others.
  void run_passes(Queue& queue, Array source, const Tile& out, int64_t place) const {
    const std::vector<Box> boxes = boxes_for(out.box);
    for (size_t i = 0; i < passes_.size(); ++i) {
      const AxisTile pass(passes_[i], boxes[i], boxes[i + 1], place);
      if (!is_careful_ && i + 2 == passes_.size() && passes_[i + 1].axis == passes_[i].axis + 1) {
        const AxisTile last(passes_[i + 1], boxes[i + 1], boxes[i + 2], place);
        if (queue.on_cpu() && suits_columns(last)) return resample_two_axes_on_cpu(pass, last, source, out.data);
        if (!queue.on_cpu() && suits_one_launch(pass, last))
          return resample_two_axes_on_gpu(queue, pass, last, std::span(tables_).last(2), source, out.data);
      }
      const DType held = is_averaging() && !is_careful_ ? DType::kF32 : layout().dtype;
      const Array target = i + 1 == passes_.size() ? out.data : queue.empty(held, boxes[i + 1].size);
      if (is_careful_) {
        merge_blocks(queue, pass, source, target);
      } else if (queue.on_cpu()) {
        resample_on_cpu(pass, source, target);
      } else {
        resample_on_gpu(queue, pass, tables_[i], source, target);
      }
      source = target;
    }
  }

  std::vector<AxisPass> passes_;
  bool is_careful_;
  std::vector<ResidentTable> tables_;
};

StagePtr resampled_frames(StagePtr frames, std::vector<AxisPass> passes, DType dtype, std::string_view operation) {
  if (passes.empty()) return cast(std::move(frames), dtype);
  if (has_marked_gaps(frames->layout())) {
    return spreading_gaps(std::move(frames), dtype, [&](StagePtr marked) {
      return resampled_frames(std::move(marked), passes, DType::kF32, operation);
    });
  }
  const bool sums = passes[0].table.merge == Merge::kWeightedSum;
  const std::optional<DType> careful = careful_type(passes, frames->layout().dtype, dtype);
  if (!careful || !is_wide(frames->layout().dtype)) frames = to_native(std::move(frames), operation);
  const DType own = careful.value_or(!sums ? frames->layout().dtype : is_native(dtype) ? dtype : DType::kF32);
  const StagePtr result = std::make_shared<ResampleAxes>(frames, std::move(passes), own, careful.has_value());
  return sums ? round_averages(result, dtype) : cast(result, dtype);
}

}  // namespace

void require_table_fits(int64_t length, std::string_view operation) {
  require(length > 0 && length <= kLongestTableAxis, "{} cannot take an axis of length {}", operation, length);
}

StagePtr resample_axes(StagePtr input, std::vector<AxisPass> passes, DType dtype, std::string_view operation) {
  if (passes.empty()) return cast(std::move(input), dtype);
  const auto resampled = [&](StagePtr frames, std::vector<AxisPass> own) {
    return resampled_frames(std::move(frames), std::move(own), dtype, operation);
  };
  if (!input->layout().scan) return resampled(std::move(input), std::move(passes));

  const int views = input->layout().view_axis();
  const auto across = std::ranges::find(passes, views, &AxisPass::axis);
  if (across == passes.end()) {
    return with_references(std::move(input), [&](StagePtr frames) { return resampled(std::move(frames), passes); });
  }
  const StagePtr result = resampled(input, passes);
  if (!keeps_brightness(across->table)) return result;
  // Views that are averaged keep their flats, which then go through the other passes alone.
  const AxisPass pass_across = *across;
  passes.erase(across);
  const Scan followed =
      *with_references(input, [&](StagePtr frames) { return resampled(std::move(frames), passes); })->layout().scan;
  return with_scan(result, [&](Scan& scan) {
    scan.flats = followed.flats;
    scan.darks = followed.darks;
    scan.flat_at = resampled_layout(input->layout(), {pass_across}, dtype).scan->flat_at;
    scan.references_lost = followed.references_lost;
  });
}

}  // namespace voxelmill
