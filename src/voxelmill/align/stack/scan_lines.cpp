#include "voxelmill/align/stack/scan_lines.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/align/stack/frames.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kBandRows = 128;
/// Rows are dealt into this many groups, whose scatter gives the uncertainty.
constexpr int64_t kLineGroups = 16;

/// Y and X are the last axes.
class ShiftLinesStep : public Step {
 public:
  ShiftLinesStep(const StagePtr& input, double offset_px, DType stored)
      : Step("align_lines", input, input->layout()), offset_px_(offset_px), stored_(stored) {}

 private:
  Box widen(const Box& box) const override {
    Box whole = box;
    for (const int axis : {box.ndim() - 2, box.ndim() - 1})
      whole.set_range(axis, 0, layout().shape[axis], layout().shape[axis]);
    return whole;
  }
  Cost own_cost(const Box& box) const override {
    return {box.count() * size_of(layout().dtype), 2e-9 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t height = in.data.shape(-2), width = in.data.shape(-1);
    queue.copy(in.data, out.data);
    const Array from = in.data.reshape({-1, height, width}), to = out.data.reshape(from.shape());
    const auto odd_of = [&](const Array& frame) {
      return frame.slice(0, 0, height / 2 * 2).reshape({1, height / 2, 2 * width}).slice(2, width, 2 * width);
    };
    const Sampling sampling{
        .interpolation = Interpolation::kCubic, .clamp = true, .dtype = stored_, .keeps_light = true};
    const Array moved = queue.empty(from.dtype(), {1, height / 2, width});
    for (int64_t i = 0; i < from.shape(0); ++i) {
      warp_frames(queue, queue.resident(odd_of(from[i])), moved, Matrix::translation(offset_px_, 0), sampling,
                  place_of(out.box.start, layout().shape) + i * height * width);
      queue.copy(moved, odd_of(to[i]));
    }
  }

  double offset_px_;
  DType stored_;
};

/// The slope of a row after a blur, scaled to a length of 1: neither shading nor a few bright rows then rule.
std::vector<float> detail_of(std::span<const float> row) {
  constexpr std::array kSlope{-1.0F, -4.0F, -5.0F, 0.0F, 5.0F, 4.0F, 1.0F};
  std::vector<float> detail(row.size() - kSlope.size() + 1);
  double squares = 0;
  for (size_t x = 0; x < detail.size(); ++x) {
    for (size_t k = 0; k < kSlope.size(); ++k) detail[x] += kSlope[k] * (row[x + k] - row[x + 3]);
    if (!std::isfinite(detail[x])) detail[x] = 0;
    squares += 1.0 * detail[x] * detail[x];
  }
  for (float& value : detail) value = static_cast<float>(value / std::sqrt(squares + 1e-60));
  return detail;
}

/// For each group of rows, the correlation of odd rows with even ones at offsets from -reach to reach.
using Correlations = std::array<std::vector<double>, kLineGroups>;

/// The band starts at an even row. `turn` spreads the rows of different bands over the groups.
void add_band(const std::vector<float>& band, int64_t width, int64_t reach, int64_t turn, Correlations& sums) {
  const int64_t height = std::ssize(band) / width;
  std::vector<std::vector<float>> rows(height);
  for (int64_t y = 0; y < height; ++y) rows[y] = detail_of(std::span(band).subspan(y * width, width));
  // The ends of a line, where the mirror turns, are often dark, and stand still in both directions.
  const int64_t margin = width / 20, length = std::ssize(rows[0]);
  parallel_for(kLineGroups, 1, [&](int64_t group, int64_t) {
    for (int64_t y = 1; y + 1 < height; y += 2) {
      if ((y * kLineGroups / height + turn) % kLineGroups != group) continue;
      for (int64_t offset = -reach; offset <= reach; ++offset) {
        float sum = 0;
        for (int64_t x = margin + std::max<int64_t>(-offset, 0); x < length - margin - std::max<int64_t>(offset, 0);
             ++x)
          sum += rows[y][x + offset] * (rows[y - 1][x] + rows[y + 1][x]);
        sums[group][offset + reach] += sum / static_cast<double>(length - 2 * margin - std::abs(offset));
      }
    }
  });
}

Correlations correlate_lines(Queue& queue, const Stage& frames, int64_t reach) {
  const Shape& shape = frames.layout().shape;
  Shape tile(shape.size(), 1);
  tile.back() = shape.back();
  tile[tile.size() - 2] = kBandRows;
  const TileGrid bands(shape, tile);
  Correlations sums;
  sums.fill(std::vector<double>(2 * reach + 1));
  int64_t turn = 0;
  for (const int64_t index : spread_indices(bands.count(), 64)) {
    check_cancelled();
    add_band(queue.download<float>(resident_as(queue, frames.fetch(queue, bands[index]), DType::kF32)), shape.back(),
             reach, turn++, sums);
  }
  return sums;
}

/// Where the band-limited curve through `values` peaks, within a step of `index`.
double peak_near(const std::vector<double>& values, int64_t index) {
  const auto curve = [&](double place) {
    double sum = 0, total = 0;
    for (int64_t i = index - 4; i <= index + 4; ++i) {
      const double angle = std::numbers::pi * (place - static_cast<double>(i)) + 1e-9;
      const double weight =
          std::abs(angle) < 4 * std::numbers::pi ? std::sin(angle) * std::sin(angle / 4) / (angle * angle) : 0;
      sum += weight * (values[i] - values[index]);
      total += weight;
    }
    return sum / total;
  };
  double best = static_cast<double>(index);
  for (int hundredths = -100; hundredths <= 100; ++hundredths) {
    const double place = static_cast<double>(index) + hundredths / 100.0;
    if (curve(place) > curve(best)) best = place;
  }
  return best;
}

struct LineOffset {
  double px = 0;
  double uncertainty_px = 0;
};

LineOffset measure_offset(Queue& queue, const Stage& frames, double max_offset_px) {
  constexpr int64_t kAround = 4;
  const Shape& shape = frames.layout().shape;
  require(shape.back() >= 32 && shape[shape.size() - 2] >= 8 && element_count(shape) > 0,
          "align_lines cannot measure frames of {}x{} pixels; they must be at least 8x32, or give offset_px",
          shape[shape.size() - 2], shape.back());
  const int64_t furthest = std::min(static_cast<int64_t>(std::ceil(max_offset_px)) + 1, shape.back() / 4),
                reach = furthest + kAround;
  const Correlations groups = correlate_lines(queue, frames, reach);
  std::vector<double> all(2 * reach + 1);
  for (const auto& group : groups) std::ranges::transform(all, group, all.begin(), std::plus());
  const int64_t index = std::max_element(all.begin() + kAround, all.end() - kAround) - all.begin();
  const double peak = peak_near(all, index);

  // The jackknife: how far the answer moves as each group is left out.
  double moves = 0, heights = 0;
  for (const auto& group : groups) {
    std::vector<double> others(all.size());
    std::ranges::transform(all, group, others.begin(), std::minus());
    moves += std::pow(peak_near(others, index) - peak, 2);
    heights += std::pow(group[index] - all[index] / kLineGroups, 2);
  }
  if (std::abs(index - reach) == furthest || !(all[index] > 5 * std::sqrt(heights))) {
    fail(ErrorCode::kResult, "alternate lines match at no offset up to {} px; raise max_offset_px, or give offset_px",
         std::min(max_offset_px, static_cast<double>(furthest - 1)));
  }
  return {peak - static_cast<double>(reach), std::hypot(std::sqrt(moves), 0.01)};
}

}  // namespace

void AlignLinesOptions::describe(OptionList& list) {
  list.add("offset_px", offset_px, "How far the odd rows, counted from 0, lie to the right; measured if not given")
      .above(-1e6)
      .below(1e6);
  list.add("max_offset_px", max_offset_px, "The largest offset to look for").above(0).below(1e6);
}

Outcome align_lines(StagePtr input, const AlignLinesOptions& options, const Execution& execution) {
  check_options(options);
  const std::vector<int> plane = spatial_axes(input->layout(), 2, "align_lines");
  Report report;
  double offset_px = options.offset_px.value_or(0);
  if (!options.offset_px) {
    const Job job(execution);
    std::vector<int> order;
    for (int axis = 0; axis < input->layout().ndim(); ++axis) {
      if (axis != plane[0] && axis != plane[1]) order.push_back(axis);
    }
    order.insert(order.end(), plane.begin(), plane.end());
    const StagePtr frames = transpose(to_native(input, "align_lines"), order);
    const LineOffset found = measure_offset(prepared_queue(*frames, execution), *frames, options.max_offset_px);
    if (std::abs(found.px) > std::max(4 * found.uncertainty_px, 0.05)) offset_px = found.px;
    report.set("uncertainty_px", found.uncertainty_px);
    report.notes.push_back(offset_px == 0 ? "alternate lines show no offset"
                                          : fmt::format("odd rows lay {:.2f} px to the right", offset_px));
  }
  report.set("offset_px", offset_px);
  const auto conclude = [report] { return report; };
  if (offset_px == 0 || input->layout().shape[plane[0]] < 2) return {input, conclude};
  const auto shift = [&, stored = input->layout().dtype](const StagePtr& ordered) {
    return std::make_shared<ShiftLinesStep>(ordered, offset_px, stored);
  };
  return {averaged(std::move(input), {}, "align_lines",
                   [&](StagePtr native) { return with_axes_last(std::move(native), plane, shift); }),
          conclude};
}

Image align_lines(const Image& image, const AlignLinesOptions& options, const Execution& execution) {
  const Job job(execution);
  return evaluate(align_lines(stage_of(image), options, execution).stage, execution);
}

}  // namespace voxelmill
