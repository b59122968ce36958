#include "voxelmill/report/illustrator.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kOverviewSide = 512, kDetailSide = 384, kSliderSide = 768, kMostSliderFrames = 64;
constexpr int64_t kHistogramSamples = 1 << 18;

View overview_of(const Layout& layout) {
  const ViewAxes axes(layout);
  return {layout, {.down = axes.rows, .across = axes.columns, .longest_side = kOverviewSide}};
}

/// None for a frame that the overview shows in full.
std::optional<View> detail_of(const Layout& layout) {
  const ViewAxes axes(layout);
  if (axes.rows < 0 || std::max(layout.shape[axes.rows], layout.shape[axes.columns]) <= kOverviewSide * 5 / 4)
    return {};
  return View(layout, {.down = axes.rows, .across = axes.columns, .longest_side = kOverviewSide, .crop = kDetailSide});
}

/// An even grid of samples through all axes.
Sampler grid_through(const Layout& layout) {
  Shape counts = layout.shape;
  while (element_count(counts) > kHistogramSamples) {
    int64_t& longest = *std::ranges::max_element(counts);
    longest = longest * 3 / 4;
  }
  std::vector<Shape> indices;
  indices.reserve(counts.size());
  for (int axis = 0; axis < layout.ndim(); ++axis)
    indices.push_back(spread_indices(0, layout.shape[axis], counts[axis]));
  return {layout, indices};
}

Chart histogram_of(const Layout& layout, const Array& samples) {
  std::vector<float> values(samples.data<float>(), samples.data<float>() + samples.count());
  const size_t invalid = std::erase_if(values, [](float value) { return !std::isfinite(value); });
  Chart chart{"Histogram of the result",
              fmt::format("value{}, in a sample of {} pixels{}",
                          layout.value_unit.empty() || !layout.value_range.empty() ? "" : " in " + layout.value_unit,
                          samples.count(), invalid > 0 ? fmt::format(", of which {} are invalid", invalid) : "")};
  if (values.empty()) return chart;
  const auto [low, high] = std::ranges::minmax(values);
  double width = high > low ? (static_cast<double>(high) - low) / 127.5 : 1;
  // Bins that hold different numbers of whole values would make a comb.
  if (is_integer(layout.dtype)) width = std::ceil(width);
  std::vector<double> counts(static_cast<size_t>((static_cast<double>(high) - low) / width) + 1);
  for (const float value : values) ++counts[static_cast<size_t>((static_cast<double>(value) - low) / width)];
  for (double& count : counts) {
    chart.places.push_back(low + width * static_cast<double>(chart.places.size()));
    count = std::log10(1 + count);
  }
  chart.lines.push_back({"log₁₀(1 + count)", counts});
  return chart;
}

/// Whether one scale of brightness suits two images, so that they can be compared.
bool are_alike(const Levels& first, const Levels& second) {
  return std::ranges::equal(first, second, [](const auto& a, const auto& b) {
    const float shared = std::min(a.second, b.second) - std::max(a.first, b.first);
    return shared > 0.8F * (b.second - b.first) && shared > 0.25F * (a.second - a.first);
  });
}

Figure::Picture picture_of(std::string caption, const View& view, const Plane& plane, const Levels& levels) {
  if (!view.place().empty()) caption += " at " + view.place();
  if (levels.size() == 1) caption += fmt::format("; black is {:.4g}, white {:.4g}", levels[0].first, levels[0].second);
  return {std::move(caption), plane.picture(levels)};
}

}  // namespace

Illustrator::Illustrator(const StagePtr& input, const Outcome& outcome, const Execution& execution)
    : result_(outcome.stage->layout()) {
  if (result_.bytes() == 0) return;
  after_ = overview_of(result_);
  after_detail_ = detail_of(result_);
  everywhere_ = grid_through(result_);
  const ViewAxes axes(result_);
  const auto labels = std::ssize(outcome.frame_labels);
  if (labels > 0) {
    for (const int64_t index : spread_indices(0, labels, kMostSliderFrames)) {
      const View::Request request{axes.rows, axes.columns, kSliderSide, 2 * kSliderSide, 2, 0, index};
      frames_.emplace_back(outcome.frame_labels[index], View(result_, request));
    }
  } else if (axes.depth >= 0 && result_.shape[axes.depth] >= 4) {
    for (const int across : {axes.columns, axes.rows})
      sections_.emplace_back(result_, View::Request{axes.depth, across, kOverviewSide});
  }

  if (!input || input->layout().bytes() == 0) return;
  input_ = input->layout();
  const View whole = overview_of(input_);
  const double job_seconds = outcome.stage->cost(Box::whole(result_.shape)).core_seconds;
  const bool is_quick = input->cost(whole.sampler().bounds()).core_seconds < 0.05 + 0.03 * job_seconds;
  before_detail_ = detail_of(input_);
  if (is_quick || !before_detail_) before_ = whole;
  for (const std::optional<View>& view : {before_, before_detail_}) {
    if (view) view->sampler().read(input, execution);
  }
}

void Illustrator::add(const Box& box, const Array& tile) const {
  if (after_) after_->sampler().add(box, tile);
  if (after_detail_) after_detail_->sampler().add(box, tile);
  if (everywhere_) everywhere_->add(box, tile);
  for (const View& view : sections_) view.sampler().add(box, tile);
  for (const auto& [label, view] : frames_) view.sampler().add(box, tile);
}

Figure Illustrator::slider(const Levels& levels) const {
  Figure figure{.heading = "Slide to the sharpest", .is_series = true};
  figure.pictures.resize(frames_.size());
  parallel_for(std::ssize(frames_), 1, [&](int64_t i, int64_t) {
    figure.pictures[i] = {frames_[i].first, frames_[i].second.plane().picture(levels)};
  });
  return figure;
}

Report Illustrator::report() const {
  Report report;
  if (!after_ || !everywhere_) return report;
  const Plane after = after_->plane();
  const Levels own_levels = after.levels();
  if (!frames_.empty()) report.figures.push_back(slider(own_levels));

  const auto compare = [&](const std::string& heading, const std::optional<View>& old, const View& view,
                           const Plane& plane) {
    Figure figure{heading};
    Levels levels = own_levels;
    if (old) {
      const Plane before = old->plane();
      const Levels old_levels = before.levels();
      if (are_alike(old_levels, levels)) levels = old_levels;
      figure.pictures.push_back(picture_of("Before", *old, before, old_levels));
    }
    figure.pictures.push_back(picture_of("After", view, plane, levels));
    report.figures.push_back(std::move(figure));
  };
  compare(before_ ? "Before and after" : "The result", before_, *after_, after);
  if (after_detail_) compare("The middle, pixel for pixel", before_detail_, *after_detail_, after_detail_->plane());

  if (!sections_.empty()) {
    const ViewAxes axes(result_);
    const auto name = [&](int down, int across) { return std::string{result_.axes[down], result_.axes[across]}; };
    const auto section = [&](int down, int across, const View& view, const Plane& plane) {
      return Figure::Picture{name(down, across) + " at " + view.place(), plane.picture(own_levels)};
    };
    report.figures.push_back({"Three sections through the middle of the result",
                              {section(axes.rows, axes.columns, *after_, after),
                               section(axes.depth, axes.columns, sections_[0], sections_[0].plane()),
                               section(axes.depth, axes.rows, sections_[1], sections_[1].plane())}});
  }
  report.charts.push_back(histogram_of(result_, everywhere_->values()));
  return report;
}

Report Illustrator::of_input(const StagePtr& input, const Execution& execution) {
  if (input->layout().bytes() == 0) return {};
  const View view = overview_of(input->layout());
  view.sampler().read(input, execution);
  const Plane plane = view.plane();
  return {.figures = {{"The input", {picture_of("The frame", view, plane, plane.levels())}}}};
}

}  // namespace voxelmill
