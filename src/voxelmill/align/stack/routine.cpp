#include "voxelmill/align/stack/routine.hpp"

#include <algorithm>

#include "voxelmill/align/pair/quantile.hpp"

namespace voxelmill {

std::optional<Routine> Routine::of(const Frames& frames, const Target& target) {
  if (frames.length() < kShortestMovie) return std::nullopt;
  Routine routine;
  routine.target_ = &target;
  std::vector<Finding> good;
  for (const auto& [index, found] : target.sample) {
    if (!found.ok || index == target.anchor) continue;
    // Large turns have symmetries of their own.
    if (std::abs(rotation_of(found.matrix)) > 0.15) return std::nullopt;
    routine.surveyed_[index] = found.matrix * target.to_reference.inverse();
    good.push_back(found);
  }
  if (2 * good.size() <= target.sample.size() || !target.reference->takes_batches(frames.queue())) return std::nullopt;
  // A frame that matches only in part, as one that has turned does, correlates less.
  routine.least_correlation_ = 0.75 * quantile(good, 0.5, [](const Finding& found) { return found.correlation; });
  return routine;
}

int64_t Routine::batch_length(const Shape& frame_shape) {
  // A frame as it came and corrected; its pyramid; a blurred, a cropped and a warped level.
  constexpr int64_t kBytesPerPixel = 22;
  const int64_t pixels = element_count(frame_shape);
  return std::max<int64_t>(register_bytes(pixels) / (kBytesPerPixel * pixels), 1);
}

std::vector<Finding> Routine::find(Queue& queue, int64_t first, const Array& frames) const {
  std::vector<Matrix> starts;
  for (int64_t index = first; index < first + frames.shape(0); ++index) {
    const auto distance = [&](const auto& entry) { return std::abs(entry.first - index); };
    starts.push_back(std::ranges::min_element(surveyed_, {}, distance)->second);
  }
  std::vector<Finding> findings;
  for (const std::optional<Finding>& usual : target_->reference->find_usual(queue, frames, starts)) {
    const bool is_usual = usual && usual->correlation >= least_correlation_;
    findings.push_back(is_usual ? target_->from_anchor(*usual) : target_->find(queue, frames[std::ssize(findings)]));
  }
  return findings;
}

}  // namespace voxelmill
