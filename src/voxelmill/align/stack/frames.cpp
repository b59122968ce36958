#include "voxelmill/align/stack/frames.hpp"

#include <algorithm>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {

Frames::Frames(const Series& series, Queue& queue, const RegisterOptions& options, const Execution& execution)
    : series_(&series),
      queue_(&queue),
      budget_bytes_(execution.memory_bytes > 0
                        ? execution.memory_bytes
                        : std::min(host_memory_bytes() / 4, queue.device().info().memory_bytes / 2)),
      given_(queue, series.frame_shape(), options.flat, options.dark, options.mask) {}

Array Frames::at(Queue& queue, int64_t index, const Array& raw) const {
  const auto kept = kept_.find(index);
  return corrected(queue, raw ? raw : kept != kept_.end() ? kept->second : series_->frame(queue, index));
}

Array Frames::run_at(Queue& queue, int64_t first, int64_t count, const Array& raw) const {
  Array run;
  for (int64_t i = 0; i < count; ++i) {
    const Array frame = at(queue, first + i, raw ? raw[i] : raw);
    // Nothing was corrected.
    if (raw && frame.overlaps(raw)) return raw;
    if (!run) run = queue.empty(frame.dtype(), {count, frame.shape(0), frame.shape(1)});
    queue.copy(frame, run[i]);
  }
  return run;
}

Array Frames::corrected(Queue& queue, Array image) const {
  image = given_.apply(queue, image);
  if (image.shape() != shape()) return image;
  for (const Correction& correction : found_) image = correction.apply(queue, image);
  return image;
}

Frames Frames::with(Correction correction) const {
  Frames further = *this;
  further.found_.push_back(std::move(correction));
  queue_->synchronize();
  return further;
}

void Frames::keep(const std::vector<int64_t>& indices) {
  queue_->synchronize();
  std::erase_if(kept_, [&](const auto& entry) { return std::ranges::find(indices, entry.first) == indices.end(); });
  const int64_t room = (budget_bytes_ - 2 * cost_of_registering(*series_).bytes) / 2 / (4 * element_count(shape()));
  for (const int64_t index : indices) {
    check_cancelled();
    if (std::ssize(kept_) < room && !kept_.contains(index)) kept_[index] = series_->frame(*queue_, index);
  }
  queue_->synchronize();
}

void Frames::in_parallel(int64_t count, const std::function<void(Queue&, int64_t)>& body,
                         const std::function<void()>& while_waiting) const {
  const int64_t fitting =
      (budget_bytes_ - 4 * element_count(shape()) * std::ssize(kept_)) / cost_of_registering(*series_).bytes;
  const int most = current_profile() != nullptr ? 1 : queue_->on_cpu() ? thread_count() : 8;
  std::vector<std::shared_ptr<Queue>> lanes(std::clamp<int64_t>(std::min(fitting, count), 1, most));
  for (auto& lane : lanes) lane = queue_->device().lease_queue();
  queue_->synchronize();
  const auto work = [&](int lane, int64_t index) {
    body(*lanes[lane], index);
    lanes[lane]->synchronize();
  };
  run_lanes(static_cast<int>(lanes.size()), count, work, while_waiting);
}

Cost cost_of_registering(const Series& series) {
  const int64_t pixels = element_count(series.frame_shape());
  const Cost reading = series.cost();
  return {reading.bytes + register_bytes(pixels),
          reading.core_seconds + kRegisterSecondsPerPixel * static_cast<double>(pixels)};
}

std::vector<int64_t> spread_indices(int64_t length, int64_t count) {
  std::vector<int64_t> indices(std::min(length, count));
  for (int64_t i = 1; i < std::ssize(indices); ++i) indices[i] = i * (length - 1) / (std::ssize(indices) - 1);
  return indices;
}

Array warped_frame(Queue& queue, const Array& frame, const Matrix& matrix) {
  const Array out = queue.empty(DType::kF32, {1, frame.shape(0), frame.shape(1)});
  warp_frames(queue, frame.reshape(out.shape()), out, matrix, {Interpolation::kCubic, NAN});
  return out[0];
}

Array aligned_mean(Queue& queue, const std::vector<Placed>& placed, const std::function<Array(int64_t)>& frame_of) {
  std::optional<Accumulator> mean;
  for (const auto& [index, matrix] : placed) {
    check_cancelled();
    const Array frame = despiked(queue, frame_of(index));
    if (!mean) mean.emplace(queue, frame.shape(), Accumulator::Kind::kMean);
    mean->add(warped_frame(queue, frame, matrix));
  }
  return mean ? mean->result() : Array();
}

}  // namespace voxelmill
