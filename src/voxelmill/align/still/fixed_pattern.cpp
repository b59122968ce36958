#include "voxelmill/align/still/fixed_pattern.hpp"

#include <algorithm>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/value_range.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

/// The signs of the finest detail in a frame's middle, which a few hot pixels cannot dominate.
std::vector<int8_t> finest_detail(Queue& queue, const Array& frame) {
  const Shape size{std::min<int64_t>(frame.shape(0), 192), std::min<int64_t>(frame.shape(1), 192)};
  const Array middle = frame.view({{(frame.shape(0) - size[0]) / 2, (frame.shape(1) - size[1]) / 2}, size});
  const std::vector<float> v = queue.download<float>(resident_as(queue, middle, DType::kF32));
  const auto curvature = [&](int64_t p) { return v[p - 1] - 2 * v[p] + v[p + 1]; };
  std::vector<int8_t> signs;
  for (int64_t p = size[1] + 1; p + size[1] + 1 < std::ssize(v); ++p) {
    const float response = curvature(p - size[1]) - 2 * curvature(p) + curvature(p + size[1]);
    signs.push_back(static_cast<int8_t>(response > 0 ? 1 : response < 0 ? -1 : 0));
  }
  return signs;
}

}  // namespace

bool shares_finest_detail(const Frames& frames, const std::vector<int64_t>& sample) {
  std::vector<std::vector<int8_t>> details;
  for (const int64_t i : spread_indices(std::ssize(sample), 4))
    details.push_back(finest_detail(frames.queue(), frames.at(frames.queue(), sample[i])));
  int pairs = 0, sharing = 0;
  for (size_t one = 0; one < details.size(); ++one) {
    for (size_t other = 0; other < one; ++other, ++pairs) {
      int sum = 0;
      for (size_t p = 0; p < details[one].size(); ++p) sum += details[one][p] * details[other][p];
      sharing += sum > 7 * std::sqrt(details[one].size()) ? 1 : 0;
    }
  }
  return 4 * sharing > 3 * pairs;
}

Correction separate_pattern(const Frames& frames, const std::vector<Placed>& placed) {
  // What slight motion hardly changes passes slowly from one layer to the other; momentum speeds that up.
  constexpr float kMomentum = 0.5F;
  Queue& queue = frames.queue();
  // A pattern is a gain, unless the values are not those of light.
  const bool is_gain = queue.download<float>(robust_range(queue, frames.at(queue, placed[0].first)))[0] > 0;
  const float none = is_gain ? 1 : 0;
  std::vector<float> pattern(element_count(frames.shape()), none), before = pattern;
  Correction undo;
  for (int round = 0; round < 10; ++round) {
    const Array scene =
        aligned_mean(queue, placed, [&](int64_t index) { return undo.apply(queue, frames.at(queue, index)); });
    Accumulator seen(queue, frames.shape(), is_gain ? Accumulator::Kind::kRatio : Accumulator::Kind::kDifference);
    for (const auto& [index, matrix] : placed)
      seen.add(despiked(queue, frames.at(queue, index)), warped_frame(queue, scene, matrix.inverse()));
    const std::vector<float> next = queue.download<float>(seen.result());
    for (size_t p = 0; p < next.size(); ++p) {
      // The first round takes the fine detail whole, so it must not carry on.
      const float push = round > 1 && round < 9 ? kMomentum * (pattern[p] - before[p]) : 0;
      before[p] = pattern[p];
      // A pixel that no frame's scene reaches keeps its value, or the gaps would widen with each round.
      if (std::isfinite(next[p]) && (!is_gain || next[p] + push > 0)) pattern[p] = next[p] + push;
    }
    undo = Correction(queue, queue.upload(pattern).reshape(frames.shape()), is_gain);
  }
  // Where little light arrives, dividing would leave only noise.
  const double usual = quantile(pattern, 0.7);
  for (float& value : pattern) value = is_gain && value < 0.3 * usual ? NAN : value;
  return {queue, queue.upload(pattern).reshape(frames.shape()), is_gain};
}

}  // namespace voxelmill
