#include "voxelmill/align/stack/align.hpp"

#include "voxelmill/align/stack/motion.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

Sampling keeping_light(Sampling sampling) {
  sampling.keeps_light = true;
  return sampling;
}

/// Passes a long movie on, and has its frames measured together on the way.
class MeasuredInBatches : public Stage {
 public:
  MeasuredInBatches(const StagePtr& input, std::shared_ptr<Tracker> tracker)
      : Stage(input->layout(), {input}), tracker_(std::move(tracker)) {}

  std::vector<Need> needs(const Box& box) const override { return {{inputs()[0].get(), box}}; }

  /// A batch's waits cost as much however few frames it has, which keeps tiles long enough for a few.
  Cost cost(const Box& box) const override {
    const Cost upstream = Stage::cost(box);
    const auto batch = static_cast<double>(Routine::batch_length(tracker_->series().frame_shape()));
    return {upstream.bytes, upstream.core_seconds + 0.4 * batch * tracker_->cost_of_one().core_seconds};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override { queue.copy(fetch(queue, box), out); }

  Array fetch(Queue& queue, const Box& box) const override {
    const Array data = inputs()[0]->fetch(queue, box);
    const Series& series = tracker_->series();
    const int64_t count = box.size[series.axis()];
    const bool is_at_hand =
        series.is_plain() && is_native(data.dtype()) && data.count() == count * element_count(series.frame_shape()) &&
        Shape(box.size.end() - 2, box.size.end()) == series.frame_shape() && series.axis() < box.ndim() - 2;
    if (tracker_->is_prepared() && count > 0)
      tracker_->measure_together(queue, box.start[series.axis()], count,
                                 is_at_hand ? data.reshape({count, data.shape(-2), -1}) : Array());
    return data;
  }

 private:
  std::shared_ptr<Tracker> tracker_;
};

/// The working memory of measuring one volume and warping it whole.
int64_t volume_bytes(const Alignment& outline) {
  return 64 * std::max(outline.planes * element_count(outline.frame_shape),
                       outline.canvas_planes * element_count(outline.canvas_shape));
}

/// Whether stored volumes are small enough to be measured as they pass, so that a worker measures only its own.
bool passes_volumes(const Stage& input, const StackMotion& motion, const Execution& execution) {
  const int64_t budget = execution.memory_bytes > 0 ? execution.memory_bytes : host_memory_bytes() / 4;
  return input.reads_storage() && motion.outline().planes > 0 && !motion.bends_frames() &&
         2 * volume_bytes(motion.outline()) <= budget;
}

StagePtr warp_passing_volumes(const StagePtr& input, const std::shared_ptr<StackMotion>& motion,
                              const Sampling& sampling) {
  struct Turns {
    std::mutex mutex;
    Execution execution;
  };
  const auto turns = std::make_shared<Turns>();
  const Alignment& outline = motion->outline();
  const auto voxels = static_cast<double>(outline.planes * element_count(outline.frame_shape));
  FrameMatrices matrices{.cost_of_one = {volume_bytes(outline), kRegisterSecondsPerPixel * voxels}, .dimensions = 3};
  matrices.set_up = [motion, turns](Queue&, const Execution& inner) {
    turns->execution = inner;
    motion->measure(0, 0, inner);
  };
  matrices.transform_of = [motion, turns](Queue&, const Shape& index, const Array&) {
    const std::lock_guard lock(turns->mutex);
    const int64_t frame = index[motion->tracker().series().axis()];
    return motion->measure(frame, frame + 1, turns->execution)[0].transform();
  };
  return warp_each(input, std::move(matrices), keeping_light(sampling),
                   {outline.canvas_planes, outline.canvas_shape[0], outline.canvas_shape[1]});
}

}  // namespace

void AlignOptions::describe(OptionList& list) {
  registration.describe(list);
  list.add("reference", reference, reference_frame, {"auto", "first", "previous", "mean", "sections"},
           "What to align to: auto, first, previous, mean (an iterated template), sections (several neighbours), a "
           "frame's index, or an image")
      .like_input();
  list.add("axis", axis, "The letter of the axis to align along; T, or else the first, if not given");
  list.add("channel", channel, "Estimate on this channel, counted from 0; on all together if not given").at_least(0);
  list.add("projection", projection, {"mean", "max"}, "How planes and channels are merged for estimating");
  list.add("fixed_pattern", fixed_pattern,
           "Whether what stands still belongs to the detector, and is left out; settled from the frames if not given");
  list.add("canvas", canvas, {"keep", "crop", "expand"},
           "Keep the reference's area, crop to what all frames cover, or expand to hold them all");
  sampling.describe(list);
  list.add("strict", strict, "Fail if any frame cannot be aligned");
  list.add("depth", depth, "Also remove the drift along Z of frames that have planes enough to show it");
}

AlignedStack align(const StagePtr& input, const AlignOptions& options, const Execution& execution) {
  check_options(options);
  const auto motion = std::make_shared<StackMotion>(input, options);
  const std::shared_ptr<Tracker> tracker(motion, &motion->tracker());
  const auto measure = [motion, &execution] { return motion->measure_all(execution); };
  if (tracker->is_independent() && options.canvas == Canvas::kKeep && passes_volumes(*input, *motion, execution))
    return {warp_passing_volumes(input, motion, options.sampling), measure};
  if (!motion->is_planar() || !tracker->is_independent() || options.canvas != Canvas::kKeep) {
    const Alignment alignment = measure();
    return {apply_alignment(input, alignment, options.sampling), [alignment] { return alignment; }};
  }

  FrameMatrices matrices{.cost_of_one = tracker->cost_of_one()};
  matrices.set_up = [tracker](Queue& queue, const Execution& inner) {
    tracker->prepare(queue, inner);
    // Data that need not move is warped in one piece, so its frames are measured side by side first.
    const Stage& frames = tracker->series().stage();
    const bool at_hand = queue.on_cpu() ? !frames.reads_storage() : frames.origin().holder() == &queue.device();
    if (at_hand || !tracker->is_independent()) tracker->measure_all(inner);
  };
  matrices.transform_of = [tracker](Queue& queue, const Shape& index, const Array& frame) {
    const Series& own = tracker->series();
    return tracker->result(queue, own.axis() < 0 ? 0 : index[own.axis()], own.is_plain() ? frame : Array()).transform();
  };
  const bool is_long = tracker->series().length() >= Routine::kShortestMovie;
  const StagePtr frames = is_long ? std::make_shared<MeasuredInBatches>(input, tracker) : input;
  return {warp_each(frames, std::move(matrices), keeping_light(options.sampling), motion->outline().canvas_shape),
          measure};
}

std::pair<Image, Alignment> align(const Image& stack, const AlignOptions& options, const Execution& execution) {
  const Job job(execution);
  const AlignedStack aligned = align(stage_of(stack), options, execution);
  Image image = evaluate(aligned.stage, execution);
  return {std::move(image), aligned.alignment()};
}

}  // namespace voxelmill
