#include "voxelmill/tomo/correct/attenuation.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/correct/references.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

struct Correction : Pointwise {
  static constexpr const char* kFile = "tomo/correct/attenuation";
#include "voxelmill/tomo/correct/attenuation.kernel"
};

Layout corrected(Layout layout, bool takes_log) {
  layout.dtype = DType::kF32;
  Scan& scan = layout.scan ? *layout.scan : layout.scan.emplace();
  scan.lose_references("");
  scan.references_lost.clear();
  scan.exposures.clear();
  scan.holds = takes_log ? "attenuation" : "transmission";
  return layout;
}

class Attenuation : public Step {
 public:
  Attenuation(const StagePtr& counts, tomo::References references, const std::vector<double>& gains, double outliers,
              bool takes_log)
      : Step("attenuation", cast(counts, DType::kF32), corrected(counts->layout(), takes_log)),
        references_(std::move(references)),
        outliers_(outliers),
        takes_log_(takes_log) {
    for (int64_t view = 0; view < layout().shape[0]; ++view) {
      views_.push_back(static_cast<float>(references_.place_of(view)));
      views_.push_back(static_cast<float>(gains[view]));
    }
  }

 private:
  void set_up(Queue& queue, const Execution&) override {
    resident_dark_ = queue.resident(references_.dark);
    resident_beams_ = queue.resident(references_.beams).reshape({-1});
    resident_views_ = queue.upload(views_).reshape({-1, 2});
  }

  Box widen(const Box& box) const override { return tomo::with_whole_rows(box, layout()); }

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
    const Correction::Counts counts{static_cast<int>(views),  static_cast<int>(rows), static_cast<int>(bins),
                                    references_.dark.count(), references_.faintest,   references_.saturation,
                                    references_.invalid};
    const auto from_row = [&](const Array& frames) {
      return frames.slice(0, tomo::first_row_of(in.box) * bins, frames.count());
    };
    const Array transmission = queue.empty(DType::kF32, in.box.size);
    FOR_EACH_POINT(queue, Correction, divide_by_flat, {bins, rows, views}, in.data, transmission,
                   from_row(resident_dark_), from_row(resident_beams_),
                   resident_views_.slice(0, in.box.start[0], in.box.end(0)), counts);
    FOR_EACH_POINT(queue, Correction, drop_outliers, {bins, rows, out.box.size[0]}, transmission, out.data, counts,
                   out.box.start[0] - in.box.start[0], outliers_, takes_log_);
  }

  tomo::References references_;
  double outliers_;
  bool takes_log_;
  std::vector<float> views_;  ///< The place and the gain of each.
  Array resident_dark_, resident_beams_, resident_views_;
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
  list.add("saturation", saturation,
           "The count that marks gaps and saturated pixels; the largest if not given, 0 for none");
  list.add("screen", screen, "Leave out flats and darks that are unlike the others");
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
  const tomo::References references(counts->layout(), completed);
  return attenuation_with(counts, references, references.relative_exposures(counts->layout()), options.outliers,
                          options.log);
}

StagePtr tomo::attenuation_with(const StagePtr& views, const References& references, const std::vector<double>& gains,
                                double outliers, bool takes_log) {
  return std::make_shared<Attenuation>(views, references, gains, outliers, takes_log);
}

Image attenuation(const Image& counts, const AttenuationOptions& options, const Execution& execution) {
  const Job job(execution);
  return evaluate(attenuation(stage_of(counts), options), execution);
}

}  // namespace voxelmill
