#include "voxelmill/align/stack/tracker.hpp"

#include <algorithm>

#include "voxelmill/align/stack/fixed_pattern.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"

namespace voxelmill {
namespace {

Registration as_reference() { return {{}, true, "", "reference", 0, 0, 0}; }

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
    : options_(options), series_(input, options), slots_(series_.length()) {
  const std::string& name = options.reference;
  if (options.reference_frame.data) {
    require(name == "first", "reference is '{}', but a reference frame is given too", name);
    anchor_ = -1;
  } else if (name != "first" && is_independent()) {
    const double index = parse_number(name).value_or(NAN), length = static_cast<double>(series_.length());
    require(index == std::floor(index) && index >= -length && index < length,
            "reference is '{}'; it must be first, previous, mean, an image, or a frame's index below {}", name,
            series_.length());
    anchor_ = static_cast<int64_t>(index < 0 ? index + length : index);
  }
}

Cost Tracker::cost_of_one() const {
  const int64_t pixels = element_count(series_.frame_shape());
  const Cost reading = series_.cost();
  return {reading.bytes + register_bytes(pixels),
          reading.core_seconds + kRegisterSecondsPerPixel * static_cast<double>(pixels)};
}

Array Tracker::corrected(Queue& queue, int64_t index, const Array& frame) const {
  return pattern_.apply(queue, correction_.apply(queue, frame ? frame : series_.frame(queue, index)));
}

void Tracker::use_reference(const Array& frame) {
  reference_.emplace(*queue_, frame, options_.registration);
  for (Slot& slot : slots_) slot.found.reset();
}

void Tracker::prepare(Queue& queue, const Execution& execution) {
  require(queue_ == nullptr || &queue_->device() == &queue.device(),
          "an alignment runs on one device, and this one began on another");
  if (queue_ != nullptr) return;
  queue_ = &queue;
  series_.stage().prepare(queue, execution);
  const RegisterOptions& options = options_.registration;
  correction_ = Correction(queue, series_.frame_shape(), options.flat, options.dark, options.mask);
  if (options_.fixed_pattern.value_or(!options.flat)) {
    if (auto found = find_fixed_pattern(queue, series_, correction_, options, options_.fixed_pattern.has_value()))
      pattern_ = *std::move(found);
  }
  if (anchor_ < 0) {
    const Array frame = fetch_frame(queue, *single_frame(options_.reference_frame, "reference"), execution);
    const Array plain = correction_.apply(queue, frame);
    return use_reference(frame.shape() == series_.frame_shape() ? pattern_.apply(queue, plain) : plain);
  }
  use_reference(corrected(queue, anchor_));
  // A shutter that opens late must not cost the whole stack.
  const bool may_move_on = options_.reference == "first" || !is_independent();
  for (; may_move_on && !reference_->defect().empty() && anchor_ + 1 < series_.length();
       use_reference(corrected(queue, ++anchor_))) {
  }
  slots_[anchor_].found = reference_->defect().empty() ? as_reference() : Registration{.reason = reference_->defect()};
}

const Registration& Tracker::measured(Queue& queue, int64_t index, const Array& frame) {
  Slot& slot = slots_[index];
  const std::lock_guard lock(slot.mutex);
  if (!slot.found) slot.found = reference_->find(queue, corrected(queue, index, frame));
  return *slot.found;
}

void Tracker::for_each_frame(const Execution& execution, const std::function<void(Queue&, int64_t)>& body) const {
  const int64_t room = std::min(host_memory_bytes() / 4, queue_->device().info().memory_bytes / 2);
  const int64_t fitting = (execution.memory_bytes > 0 ? execution.memory_bytes : room) / cost_of_one().bytes;
  const int most = current_profile() != nullptr ? 1 : queue_->on_cpu() ? thread_count() : 8;
  std::vector<std::shared_ptr<Queue>> lanes(std::clamp<int64_t>(fitting, 1, most));
  for (auto& lane : lanes) lane = queue_->device().lease_queue();
  queue_->synchronize();
  std::atomic<int64_t> done = 0;
  const int64_t frame_bytes = series_.stage().layout().bytes() / series_.length();
  const auto work = [&](int lane, int64_t index) {
    body(*lanes[lane], index);
    lanes[lane]->synchronize();
    ++done;
  };
  run_lanes(static_cast<int>(lanes.size()), series_.length(), work, [&] {
    if (execution.on_progress) execution.on_progress(done * frame_bytes, series_.length() * frame_bytes);
  });
}

void Tracker::follow_previous(const Execution& execution) {
  // A region is given in the first frame, and later ones have moved; the steps are small, so it serves for them too.
  const auto step = [&](Queue& queue, int64_t from, int64_t to) {
    return Reference(queue, corrected(queue, from), options_.registration).find(queue, corrected(queue, to));
  };
  std::vector<Registration> steps(series_.length());
  for_each_frame(execution,
                 [&](Queue& queue, int64_t i) { steps[i] = i > anchor_ ? step(queue, i - 1, i) : measured(queue, i); });
  for (int64_t i = anchor_ + 1, good = anchor_; i < series_.length(); ++i) {
    check_cancelled();
    Registration found = good == i - 1 ? steps[i] : step(*queue_, good, i);
    if (found.ok) {
      const Registration& before = *slots_[good].found;
      found.matrix = tidied(options_.registration.model, found.matrix * before.matrix);
      found.uncertainty_px = std::hypot(found.uncertainty_px, before.uncertainty_px);
      good = i;
    }
    slots_[i].found = found;
  }
}

void Tracker::iterate_mean(const Execution& execution) {
  const auto measure = [&](Queue& queue, int64_t index) { measured(queue, index); };
  for_each_frame(execution, measure);
  for (int round = 0; round < 2; ++round) {
    std::vector<Registration> found;
    for (const Slot& slot : slots_) found.push_back(*slot.found);
    const Array mean = aligned_mean(*queue_, found, [&](int64_t index) { return corrected(*queue_, index); });
    if (!mean) return;
    use_reference(mean);
    for_each_frame(execution, measure);
  }
}

void Tracker::measure_all(const Execution& execution) {
  if (all_measured_) return;
  if (options_.reference == "previous") {
    follow_previous(execution);
  } else if (options_.reference == "mean") {
    iterate_mean(execution);
  } else if (std::any_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return !slot.found; })) {
    for_each_frame(execution, [&](Queue& queue, int64_t index) { measured(queue, index); });
  }
  all_measured_ = true;
}

Registration Tracker::result(Queue& queue, int64_t index, const Array& frame) {
  Registration found = measured(queue, index, frame);
  if (found.ok) return found;
  if (options_.strict) fail(ErrorCode::kResult, "frame {} could not be aligned: {}", index, found.reason);
  int64_t before = index, after = index;
  while (before >= 0 && !measured(queue, before).ok) --before;
  while (after < series_.length() && !measured(queue, after).ok) ++after;
  if (before < 0 && after == series_.length()) return found;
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
