#include "voxelmill/jobs/recon/slices.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/resample/concatenate.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {
namespace {

std::vector<int64_t> slices_in(const std::string& text, int64_t count) {
  std::vector<std::optional<int64_t>> parts;
  bool readable = true;
  for (size_t at = 0; at <= text.size();) {
    const std::string word = text.substr(at, text.find(':', at) - at);
    parts.push_back(parse_count(word));
    readable = readable && (word.empty() || parts.back());
    at += word.size() + 1;
  }
  const int64_t first = parts[0].value_or(0), end = parts.size() > 1 ? parts[1].value_or(count) : first + 1;
  const int64_t step = parts.size() > 2 ? parts[2].value_or(1) : 1;
  require(readable && parts.size() <= 3 && first < end && end <= count && step > 0,
          "slices is '{}'; it must be a slice, first:end or first:end:step, within 0:{}", text, count);
  std::vector<int64_t> slices;
  for (int64_t slice = first; slice < end; slice += step) slices.push_back(slice);
  return slices;
}

/// Where in its height a sinogram has its sharpest peak, from 0 to 1.
double densest_height(const StagePtr& sinogram, const Execution& execution) {
  constexpr int64_t kReach = 8;
  const Shape& shape = sinogram->layout().shape;
  const int64_t rows = tomo::rows_of(shape), bins = shape.back();
  Queue& queue = prepared_queue(*sinogram, execution);
  const auto peaks_in = [&](int64_t view) {
    const Array frame = tomo::scan_part(queue, *sinogram, view, 1, 0, rows);
    std::vector<float> peaks(rows);
    for (int64_t row = 0; row < rows; ++row) {
      const float* line = frame.data<float>() + row * bins;
      for (int64_t bin = kReach; bin + kReach + 1 < bins; ++bin)
        peaks[row] =
            std::max(peaks[row], std::min(line[bin], line[bin + 1]) - (line[bin - kReach] + line[bin + kReach]) / 2);
    }
    return peaks;
  };
  std::vector<float> peaks = peaks_in(shape[0] / 8);
  std::ranges::transform(peaks, peaks_in(shape[0] / 2), peaks.begin(), std::plus());
  return (static_cast<double>(std::ranges::max_element(peaks) - peaks.begin()) + 0.5) / static_cast<double>(rows);
}

/// The same scan, with the rows that `box` has computed now and kept. The other rows repeat those. It has three axes.
StagePtr with_rows_held(const StagePtr& scan, const Box& box, const Execution& execution) {
  const Layout& layout = scan->layout();
  const int64_t first = tomo::first_row_of(box), count = tomo::rows_of(box.size);
  const Array rows = tomo::scan_part(prepared_queue(*scan, execution), *scan, 0, layout.shape[0], first, count);
  if (layout.ndim() == 2) return stage_of(Image(rows, "IYX", layout.voxel_size_um));
  Shape indices = index_range(-first, layout.shape[1]);
  for (int64_t& index : indices) index = std::clamp<int64_t>(index, 0, count - 1);
  return relabel(select_along(stage_of(rows), 1, {indices}), layout);
}

}  // namespace

StagePtr chosen_slices(const StagePtr& volume, const std::string& slices) {
  if (slices.empty()) return volume;
  const bool is_stack = volume->layout().ndim() == 3;
  Shape indices = slices_in(slices, is_stack ? volume->layout().shape[0] : 1);
  return is_stack ? select_along(volume, 0, {std::move(indices)}) : volume;
}

int64_t densest_slice(const StagePtr& sinogram, const std::string& slices, int64_t count, const Execution& execution) {
  const double place = densest_height(sinogram, execution) * static_cast<double>(count) - 0.5;
  const Shape chosen = slices.empty() ? index_range(0, count) : slices_in(slices, count);
  const auto distance = [&](int64_t slice) { return std::abs(static_cast<double>(slice) - place); };
  return std::ranges::min_element(chosen, {}, distance) - chosen.begin();
}

Outcome sweep(const StagePtr& cleaned, const std::function<Outcome(const StagePtr&, double center)>& volume_of,
              const ReconOptions& options, const Execution& execution) {
  const std::vector<double>& range = options.sweep;
  const double first = range[0], step = range.size() > 2 ? range[2] : 0.5, steps = (range[1] - first) / step;
  require(step > 0 && steps >= 0 && steps <= 2000, "sweep is {}; it must rise in at most 2000 steps", to_text(range));
  const auto volume_at = [&](const StagePtr& views, double center) {
    return volume_of(views, tomo::binned_place(center, options.correction.bin)).stage;
  };
  const StagePtr any = volume_at(cleaned, first);
  const bool is_stack = any->layout().ndim() == 3;
  const int64_t count = is_stack ? any->layout().shape[0] : 1;
  const Shape slices = options.slices.empty() ? Shape{count / 2} : slices_in(options.slices, count);
  require(slices.size() == 1, "slices is '{}', but a sweep takes one slice", options.slices);
  Box slice = Box::whole(any->layout().shape);
  if (is_stack) slice.set_range(0, slices[0], slices[0] + 1, count);
  const Box needed = needed_of(*cleaned, *any, slice);
  require(needed.count() > 0, "the detector does not see slice {}", slices[0]);
  const StagePtr held = with_rows_held(cleaned, needed, execution);

  std::vector<StagePtr> frames;
  std::vector<double> centers;
  Execution inner = execution;
  inner.out = {}, inner.on_progress = nullptr;
  for (int i = 0; i <= static_cast<int>(steps + 1e-6); ++i) {
    const StagePtr frame = select_along(volume_at(held, centers.emplace_back(first + i * step)), 0, {slices});
    // A stage that needs all rows may keep what it made of them, which the next must not add to.
    frames.push_back(needed.size == cleaned->layout().shape ? stage_of(evaluate(frame, inner)) : frame);
  }
  Report report{
      .notes = {fmt::format("frame i, from 0, is slice {} with the centre {} + {} i", slices[0], first, step)}};
  report.set("centers", centers);
  std::vector<std::string> labels(centers.size());
  std::ranges::transform(centers, labels.begin(), [](double center) { return fmt::format("--center {:g}", center); });
  return {concatenate(frames), [report] { return report; }, false, labels};
}

}  // namespace voxelmill
