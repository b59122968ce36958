#include "voxelmill/align/stack/tracker.hpp"

#include <algorithm>
#include <atomic>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/align/stack/sections.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"

namespace voxelmill {
namespace {

/// A blend of the two matrices that keeps a rotation's scale, which blending the entries alone would shrink.
Matrix between(Model model, const Matrix& before, const Matrix& after, double share, const Extent& extent) {
  const Matrix from = (before * extent.from_unit).normalized(), to = (after * extent.from_unit).normalized();
  Matrix blend;
  for (int i = 0; i < 9; ++i) blend[i] = from[i] + share * (to[i] - from[i]);
  const Point centre = extent.from_unit({0, 0}), target = blend({0, 0});
  Matrix matrix = tidied(model, blend * extent.to_unit);
  matrix = Matrix::translation(target.x - matrix(centre).x, target.y - matrix(centre).y) * matrix;
  return extent.is_plausible(matrix) ? matrix : share < 0.5 ? before : after;
}

}  // namespace

Tracker::Tracker(const StagePtr& input, const AlignOptions& options)
    : options_(options),
      series_(input, options),
      axis_(series_.axis() < 0 ? 'I' : input->layout().axes[series_.axis()]),
      slots_(series_.length()) {
  const std::string& name = options.reference;
  if (options.reference_frame.data) {
    require(name == "auto" || name == "first", "reference is '{}', but a reference frame is given too", name);
    anchor_ = -1;
  } else if (name != "auto" && name != "first" && is_independent()) {
    const double index = parse_number(name).value_or(NAN), length = static_cast<double>(series_.length());
    require(
        index == std::floor(index) && index >= -length && index < length,
        "reference is '{}'; it must be auto, first, previous, mean, sections, an image, or a frame's index below {}",
        name, series_.length());
    anchor_ = static_cast<int64_t>(index < 0 ? index + length : index);
  }
}

bool Tracker::is_independent() const {
  if (is_prepared()) return survey().course == Course::kEachAlone;
  return options_.reference != "previous" && options_.reference != "mean" && options_.reference != "sections";
}

void Tracker::prepare(Queue& queue, const Execution& execution) {
  require(!is_prepared() || &this->queue().device() == &queue.device(),
          "an alignment runs on one device, and this one began on another");
  if (is_prepared()) return;
  series_.stage().prepare(queue, execution);
  const Array image =
      anchor_ < 0 ? fetch_frame(queue, *single_frame(options_.reference_frame, "reference"), execution) : Array();
  survey_ = std::make_unique<Survey>(
      survey_stack(Frames(series_, queue, options_.registration, execution), options_, anchor_, image, axis_));
  if (!survey().still.doubt.empty()) warn(survey().still.doubt);
  if (is_independent()) routine_ = Routine::of(survey().trial.frames, survey().trial.target);
}

Finding Tracker::with_doubts(Finding found) const {
  const StillThings& still = survey().still;
  if (!found.ok || found.method == "reference") return found;
  if (still.is_undecided) {
    found.ok = false;
    found.keeps_matrix = true;
    found.reason = "two motions compete, and the data cannot choose";
  } else if (still.scale_doubt > 0) {
    const double moved_px = survey().trial.frames.extent().corner_distance(found.matrix, {});
    found.uncertainty_px = std::hypot(found.uncertainty_px, still.scale_doubt * moved_px);
    found.keeps_matrix = true;
    limit_uncertainty(found, options_.registration);
  }
  return found;
}

const Finding& Tracker::measured(Queue& queue, int64_t index, const Array& frame) {
  Slot& slot = slots_[index];
  const std::lock_guard lock(slot.mutex);
  if (slot.found) return *slot.found;
  const auto& [frames, target] = survey().trial;
  const auto known = target.sample.find(index);
  if (known != target.sample.end()) return slot.found.emplace(with_doubts(known->second));
  const Array pixels = frames.at(queue, index, frame);
  return slot.found.emplace(with_doubts(routine_
                                            ? routine_->find(queue, index, pixels.reshape({1, pixels.shape(0), -1}))[0]
                                            : target.find(queue, pixels)));
}

void Tracker::measure_together(Queue& queue, int64_t first, int64_t count, const Array& at_hand) {
  if (!routine_ || all_measured_) return;
  const Frames& frames = survey().trial.frames;
  const int64_t batch = Routine::batch_length(frames.shape());
  const auto is_known = [](Slot& slot) {
    const std::lock_guard lock(slot.mutex);
    return slot.found.has_value();
  };
  for (int64_t done = 0; done < count; done += batch) {
    const int64_t length = std::min(batch, count - done);
    if (std::all_of(slots_.begin() + first + done, slots_.begin() + first + done + length, is_known)) continue;
    const Array pixels =
        frames.run_at(queue, first + done, length, at_hand ? at_hand.slice(0, done, done + length) : at_hand);
    int64_t index = first + done;
    for (Finding& found : routine_->find(queue, index, pixels)) {
      Slot& slot = slots_[index];
      const std::lock_guard lock(slot.mutex);
      if (!slot.found && !survey().trial.target.sample.contains(index)) slot.found = with_doubts(std::move(found));
      ++index;
    }
  }
}

void Tracker::measure_all(const Execution& execution) {
  if (all_measured_) return;
  const auto& [frames, target] = survey().trial;
  const int64_t frame_bytes = series_.stage().layout().bytes() / series_.length();
  const FramesDone done = [&](int64_t count) {
    if (execution.on_progress) execution.on_progress(count * frame_bytes, series_.length() * frame_bytes);
  };
  const Course course = survey().course;
  if (course != Course::kEachAlone) {
    const std::vector<Finding> found = course == Course::kPrevious ? follow_previous(frames, target, done)
                                       : course == Course::kSections
                                           ? align_sections(frames, target, done)
                                           : follow_motion(frames, target, course == Course::kRenewed, done);
    for (size_t i = 0; i < found.size(); ++i) slots_[i].found = with_doubts(found[i]);
  } else if (std::any_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return !slot.found; })) {
    std::atomic<int64_t> count = 0;
    const int64_t batch = routine_ ? Routine::batch_length(series_.frame_shape()) : 1;
    const auto measure = [&](Queue& queue, int64_t item) {
      const int64_t first = item * batch, end = std::min(first + batch, series_.length());
      measure_together(queue, first, end - first);
      for (int64_t index = first; index < end; ++index, ++count) measured(queue, index);
    };
    frames.in_parallel(ceil_div(series_.length(), batch), measure, [&] { done(count); });
  }
  all_measured_ = true;
}

AlignChoices Tracker::choices() const {
  const Target& target = survey().trial.target;
  const Course course = survey().course;
  AlignChoices chosen{.model = Model::kShift, .left_out = survey().still.left_out};
  chosen.reference = course == Course::kPrevious   ? "previous"
                     : course == Course::kSections ? "sections"
                     : course == Course::kRenewed  ? "renewed"
                     : target.is_mean              ? "mean"
                     : target.anchor < 0           ? "image"
                                                   : "frame";
  std::vector<WiderModel> wider;
  int64_t good = 0;
  for (const Slot& slot : slots_) {
    if (!slot.found || !slot.found->ok) continue;
    ++good;
    chosen.model = std::max(chosen.model, slot.found->model);
    // A stretch moves the corners by about twice what it does on average.
    if (const double bend_px = slot.found->bend_px; bend_px > std::max(0.5, 0.8 * slot.found->wider.corner_px)) {
      wider.push_back({Model::kElastic, bend_px});
    } else if (slot.found->wider.model != Model::kAuto) {
      wider.push_back(slot.found->wider);
    }
  }
  if (options_.registration.model != Model::kAuto) chosen.model = options_.registration.model;
  if (!wider.empty() && 10 * std::ssize(wider) >= good) {
    chosen.wider_model = static_cast<Model>(
        std::lround(quantile(wider, 0.6, [](const WiderModel& one) { return static_cast<int>(one.model); })));
    chosen.wider_model_px = std::ranges::max(wider, {}, &WiderModel::corner_px).corner_px;
  }
  return chosen;
}

Registration Tracker::result(Queue& queue, int64_t index, const Array& frame) {
  const Finding& own = measured(queue, index, frame);
  if (own.ok) return own;
  if (options_.strict) fail(ErrorCode::kResult, "frame {} could not be aligned: {}", index, own.reason);
  if (own.keeps_matrix) return own;
  Registration found{.reason = own.reason};
  const auto is_placed = [&](int64_t other) {
    return measured(queue, other).ok || measured(queue, other).keeps_matrix;
  };
  int64_t before = index, after = index;
  while (before >= 0 && !is_placed(before)) --before;
  while (after < series_.length() && !is_placed(after)) ++after;
  // One channel's offset says nothing of another's.
  if ((before < 0 && after == series_.length()) || axis_ == 'C') return found;
  const Matrix& earlier = measured(queue, before < 0 ? after : before).matrix;
  const Matrix& later = measured(queue, after == series_.length() ? before : after).matrix;
  const double share = static_cast<double>(index - before) / static_cast<double>(after - before);
  found.matrix = earlier == later ? earlier
                                  : between(options_.registration.model, earlier, later, share,
                                            {series_.frame_shape()[0], series_.frame_shape()[1]});
  found.method = "neighbours";
  return found;
}

}  // namespace voxelmill
