#include "voxelmill/tomo/correct/attenuation.hpp"

#include <algorithm>
#include <map>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/resample/mean_frame.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

struct Correction : Pointwise {
  static constexpr const char* kFile = "tomo/correct/attenuation";
#include "voxelmill/tomo/correct/attenuation.kernel"
};

/// A frame or a stack of them as a stack.
StagePtr stack_of(const LazyImage& image, const Shape& frame, const char* name) {
  const StagePtr given = stage_of_lazy(image);
  const Shape& shape = given->layout().shape;
  const bool fits =
      shape == frame || (shape.size() == frame.size() + 1 && Shape(shape.begin() + 1, shape.end()) == frame);
  require(fits && element_count(shape) > 0, "{} has shape {}; it must be one frame of {}, or a stack of them", name,
          to_text(shape), to_text(frame));
  if (shape != frame) return relabel(given, {default_axes(given->layout().ndim())});
  Shape one = frame;
  one.insert(one.begin(), 1);
  return stage_of(Image(open_device("cpu").queue().resident(evaluate(given, {.device = "cpu"}).data).reshape(one)));
}

Layout corrected(Layout layout, bool takes_log) {
  layout.dtype = DType::kF32;
  Scan& scan = layout.scan ? *layout.scan : layout.scan.emplace();
  scan.lose_references("");
  scan.references_lost.clear();
  scan.holds = takes_log ? "attenuation" : "transmission";
  return layout;
}

class Attenuation : public Step {
 public:
  Attenuation(const StagePtr& counts, const AttenuationOptions& options)
      : Step("attenuation", cast(counts, DType::kF32), corrected(counts->layout(), options.log)),
        outliers_(options.outliers),
        takes_log_(options.log) {
    const Shape frame(layout().shape.begin() + 1, layout().shape.end());
    dark_ = options.dark ? mean_frame(stack_of(options.dark, frame, "dark")) : Array::zeros(DType::kF32, frame);
    average_flats(stack_of(options.flat, frame, "flat"), options.flat_at);
    judge_beams();
  }

 private:
  void average_flats(const StagePtr& flats, const std::vector<double>& flat_at) {
    const int64_t count = flats->layout().shape[0], pixels = dark_.count();
    require(flat_at.empty() || std::ssize(flat_at) == count, "flat_at has {} places, but there are {} flats",
            flat_at.size(), count);
    std::map<double, std::vector<int64_t>> groups;
    for (int64_t i = 0; i < count; ++i) groups[flat_at.empty() ? 0 : flat_at[i]].push_back(i);
    beams_ = Array::empty(DType::kF32, {std::ssize(groups), pixels});
    std::vector<double> taken_at;
    for (const auto& [place, members] : groups) {
      const Array flat = mean_frame(select_along(flats, 0, {members}));
      std::transform(flat.data<float>(), flat.data<float>() + pixels, dark_.data<float>(),
                     beams_[std::ssize(taken_at)].data<float>(), std::minus());
      taken_at.push_back(place);
    }
    for (int64_t view = 0; view < layout().shape[0]; ++view) {
      const double at = std::clamp(static_cast<double>(view), taken_at.front(), taken_at.back());
      const auto earlier = std::upper_bound(taken_at.begin(), taken_at.end(), at) - 1;
      const double blend = at == *earlier ? 0 : (at - earlier[0]) / (earlier[1] - earlier[0]);
      places_.push_back(static_cast<float>(static_cast<double>(earlier - taken_at.begin()) + blend));
    }
  }

  void judge_beams() {
    const std::span<const float> beams(beams_.data<float>(), beams_.count());
    double sum = 0;
    for (const float beam : beams) sum += std::isfinite(beam) ? beam : 0;
    require(sum > 0, "the flat is no brighter than the dark; are they swapped?");
    faintest_ = static_cast<float>(0.002 * sum / static_cast<double>(beams.size()));
    const auto lit = std::count_if(beams.begin(), beams.end(), [&](float beam) { return beam > faintest_; });
    const double unlit = 1 - static_cast<double>(lit) / static_cast<double>(beams.size());
    if (unlit > 0.05) {
      warn(fmt::format("the flat is no brighter than the dark in {:.0f}% of its pixels, which are filled in",
                       100 * unlit));
    }
  }

  void set_up(Queue& queue, const Execution&) override {
    resident_dark_ = queue.resident(dark_).reshape({-1});
    resident_beams_ = queue.resident(beams_).reshape({-1});
    resident_places_ = queue.upload(places_);
  }

  Box widen(const Box& box) const override {
    Box wide = box;
    wide.set_range(box.ndim() - 1, 0, INT64_MAX, layout().shape.back());
    return wide;
  }

  Box input_box(const Box& box) const override {
    Box needed = box;
    if (outliers_ > 0) needed.set_range(0, box.start[0] - 1, box.end(0) + 1, layout().shape[0]);
    return needed;
  }

  Cost own_cost(const Box& box) const override {
    return {4 * input_box(box).count(), 8e-9 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t views = in.box.size[0], rows = tomo::rows_of(in.box.size), bins = in.box.size.back();
    const Correction::Counts counts{static_cast<int>(views), static_cast<int>(rows), static_cast<int>(bins),
                                    dark_.count(), faintest_};
    const auto from_row = [&](const Array& frames) {
      return frames.slice(0, tomo::first_row_of(in.box) * bins, frames.count());
    };
    const Array transmission = queue.empty(DType::kF32, in.box.size);
    FOR_EACH_POINT(queue, Correction, divide_by_flat, {bins, rows, views}, in.data, transmission,
                   from_row(resident_dark_), from_row(resident_beams_),
                   resident_places_.slice(0, in.box.start[0], in.box.end(0)), counts);
    FOR_EACH_POINT(queue, Correction, drop_outliers, {bins, rows, out.box.size[0]}, transmission, out.data, counts,
                   out.box.start[0] - in.box.start[0], outliers_, takes_log_);
  }

  double outliers_;
  bool takes_log_;
  float faintest_ = 0;
  std::vector<float> places_;
  Array dark_, beams_, resident_dark_, resident_beams_, resident_places_;
};

}  // namespace

void AttenuationOptions::describe(OptionList& list) {
  list.add("flat", flat, "The beam without the sample: a frame, or a stack to average; the scan's own if not given")
      .positional();
  list.add("dark", dark, "The detector without the beam: a frame, or a stack to average; the scan's own if not given");
  list.add("flat_at", flat_at, "For each flat, its place among the views, such as -0.5 for before the first");
  list.add("outliers", outliers, "Replace lone pixels that are too bright by this share of the beam; 0 for none")
      .at_least(0);
  list.add("log", log, "Take the negative logarithm; otherwise give the transmission");
}

AttenuationOptions with_references_of(const Metadata& views, AttenuationOptions options) {
  if (!views.scan) return options;
  const Scan& scan = *views.scan;
  require(options.flat || scan.references_lost.empty(),
          "the scan's own flats and darks cannot be used: {}; put attenuation first, or give flat and dark",
          scan.references_lost);
  if (!options.flat && scan.flats) {
    options.flat = scan.flats;
    if (options.flat_at.empty()) options.flat_at = scan.flat_at;
  }
  if (!options.dark && scan.darks) options.dark = scan.darks;
  return options;
}

StagePtr attenuation(StagePtr counts, const AttenuationOptions& options) {
  check_options(options);
  counts = tomo::views_of(std::move(counts));
  tomo::check_scan(counts->layout(), "attenuation");
  const AttenuationOptions completed = with_references_of(counts->layout(), options);
  require(static_cast<bool>(completed.flat), "flat is missing, and the image brings none; it must be an image");
  return std::make_shared<Attenuation>(std::move(counts), completed);
}

Image attenuation(const Image& counts, const AttenuationOptions& options, const Execution& execution) {
  const Job job(execution);
  return evaluate(attenuation(stage_of(counts), options), execution);
}

}  // namespace voxelmill
