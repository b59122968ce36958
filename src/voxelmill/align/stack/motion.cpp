#include "voxelmill/align/stack/motion.hpp"

#include <algorithm>

#include "voxelmill/align/stack/canvas.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

/// Whether the drift along Z of the frames of this axis is sought.
bool has_depth(const Layout& layout, int axis, const AlignOptions& options) {
  const int z = layout.axis('Z');
  return options.depth && z >= 0 && axis >= 0 && axis != z && layout.axes[axis] != 'C' && !options.reference_frame.data;
}

bool has_planes_enough(const Layout& layout) {
  return std::ranges::all_of(spatial_axes(layout, 3, "align"),
                             [&](int axis) { return layout.shape[axis] >= kFewestPlanes; });
}

/// The options of the tracker, which sees frames or projections.
AlignOptions planar_part_of(const Layout& layout, AlignOptions options) {
  const bool is_elastic = options.registration.model == Model::kElastic;
  const int axis = aligned_axis(layout, options.axis, options.registration.volume);
  if (is_elastic || options.registration.volume || has_depth(layout, axis, options)) options.strict = false;
  options.registration = elastic::global_part_of(options.registration);
  if (!options.registration.volume) return options;
  require(axis >= 0,
          "volume is set, but the image has only one volume, with axes '{}'; use register, or leave it unset",
          layout.axes);
  require(options.registration.model != Model::kHomography,
          "model is homography, which is for planes; a volume takes affine at most");
  options.axis = layout.axes[axis];
  options.registration.model = Model::kAuto;
  if (options.reference_frame.data)
    options.reference_frame =
        evaluate(reduce(gray_volume(stage_of(options.reference_frame), "reference"), {"Z", Reduction::kMean}));
  return options;
}

}  // namespace

StackMotion::StackMotion(StagePtr input, const AlignOptions& options)
    : input_(std::move(input)), options_(options), tracker_(input_, planar_part_of(input_->layout(), options)) {
  const Layout& layout = input_->layout();
  const Series& series = tracker_.series();
  outline_ = {.axis = tracker_.axis(), .frame_shape = series.frame_shape(), .canvas_shape = series.frame_shape()};
  if (options.registration.volume || (has_depth(layout, series.axis(), options) && has_planes_enough(layout)))
    outline_.planes = outline_.canvas_planes = gray_volume(input_, "the stack")->layout().shape[0];
  if (!options.reference_frame.data) return;
  const Shape shape = (options.registration.volume ? gray_volume(stage_of(options.reference_frame), "reference")
                                                   : single_frame(options.reference_frame, "reference"))
                          ->layout()
                          .shape;
  outline_.canvas_shape = {shape.end() - 2, shape.end()};
  if (options.registration.volume) outline_.canvas_planes = shape[0];
}

std::vector<Registration> StackMotion::measure(int64_t from, int64_t to, const Execution& execution) {
  const Job job(execution);
  if (!tracker_.is_prepared()) {
    Queue& queue = queue_for_frames(tracker_.series().stage(), kRegisterSecondsPerPixel, execution);
    tracker_.prepare(queue, nested(execution, queue));
  }
  const int64_t length = tracker_.series().length(), frame_bytes = input_->layout().bytes() / length;
  const bool needs_all = to - from == length || (from < to && !tracker_.is_independent());
  if (needs_all && !options_.registration.volume) tracker_.measure_all(execution);
  if (outline_.planes > 0 && !volumes_) volumes_.emplace(input_, tracker_, options_, execution);
  if (bends_frames() && !bending_ && (from < to || tracker_.is_independent()))
    bending_.emplace(tracker_, options_, execution);
  const auto report = [&](int64_t done) {
    if (execution.on_progress) execution.on_progress(done * frame_bytes, (to - from) * frame_bytes);
  };

  std::vector<Registration> frames;
  for (int64_t index = from; index < to; ++index) {
    frames.push_back(volumes_ ? volumes_->result(index, execution) : tracker_.result(tracker_.queue(), index));
    if (volumes_) report(index + 1 - from);
  }
  if (bending_ && from < to) bending_->add_fields(from, frames, report);
  for (int64_t index = from; index < to && options_.strict; ++index) {
    const Registration& frame = frames[index - from];
    if (!frame.ok) fail(ErrorCode::kResult, "frame {} could not be aligned: {}", index, frame.reason);
  }
  return frames;
}

Alignment StackMotion::measure_all(const Execution& execution) {
  Alignment alignment = outline_;
  alignment.frames = measure(0, tracker_.series().length(), execution);
  AlignChoices& choices = alignment.choices = tracker_.choices();
  const RegisterOptions& asked = options_.registration;
  if (asked.volume || asked.model == Model::kElastic) {
    choices.model = asked.model == Model::kAuto ? volumes_->model() : asked.model;
    choices.wider_model = Model::kAuto;
    choices.wider_model_px = 0;
  }
  if (asked.volume && choices.reference == "mean") choices.reference = "frame";
  if (bending_ && bending_->has_mean_shape()) choices.reference = "mean shape";
  if (!asked.volume && has_depth(input_->layout(), tracker_.series().axis(), options_))
    choices.depth = !volumes_ ? "too few planes" : volumes_->tells_depth() ? "measured" : "no detail along Z";
  fit_canvas(alignment, options_.canvas);
  return alignment;
}

}  // namespace voxelmill
