#include "voxelmill/align/still/stuck_pixels.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

/// The least and the greatest value of each pixel, on the host.
class Extremes {
 public:
  Extremes(Array lows, Array highs)
      : lows_(std::move(lows)),
        highs_(std::move(highs)),
        low_(lows_.data<float>()),
        high_(highs_.data<float>()),
        width_(lows_.shape(1)),
        count_(lows_.count()) {}

  /// Whether a pixel and the one after it, or the one below, hold one value throughout.
  bool starts_patch(int64_t p) const {
    return low_[p] == high_[p] &&
           ((p + 1 < count_ && holds(p + 1, low_[p])) || (p + width_ < count_ && holds(p + width_, low_[p])));
  }

  /// The pixels that are joined to `seed` and hold its value, if they stand out from those around them. They are marked
  /// as `seen`.
  std::vector<int64_t> stuck_patch(int64_t seed, std::vector<bool>& seen, size_t least_pixels) const {
    const float value = low_[seed];
    std::vector<int64_t> patch{seed};
    seen[seed] = true;
    int64_t around = 0, above = 0, below = 0;
    for (size_t i = 0; i < patch.size(); ++i) {
      const int64_t p = patch[i], x = p % width_;
      for (const int64_t q : {x > 0 ? p - 1 : -1, x + 1 < width_ ? p + 1 : -1, p - width_, p + width_}) {
        if (q < 0 || q >= count_ || std::isnan(low_[q])) continue;
        if (holds(q, value)) {
          if (!seen[q]) patch.push_back(q);
          seen[q] = true;
          continue;
        }
        ++around;
        // The faint skirt of an object differs from the background by less than it varies.
        const double step = 0.25 * (high_[q] - low_[q]);
        above += low_[q] > value + step ? 1 : 0;
        below += high_[q] < value - step ? 1 : 0;
      }
    }
    const bool is_stuck = patch.size() >= least_pixels && 2 * (above + below) > around;
    return is_stuck ? patch : std::vector<int64_t>();
  }

  /// As the kernel find_stuck_runs, for any place.
  bool has_run() const {
    const auto runs = [&](int64_t p, int64_t step) {
      return holds(p + step, low_[p]) && holds(p + 2 * step, low_[p]) && holds(p + 3 * step, low_[p]);
    };
    for (int64_t p = 0; p < count_; ++p) {
      if (low_[p] == high_[p] &&
          ((p % width_ + 3 < width_ && runs(p, 1)) || (p + 3 * width_ < count_ && runs(p, width_))))
        return true;
    }
    return false;
  }

  /// The number of pixels that vary.
  int64_t varying() const {
    int64_t count = 0;
    for (int64_t p = 0; p < count_; ++p) count += low_[p] < high_[p] ? 1 : 0;
    return count;
  }

 private:
  bool holds(int64_t p, float value) const { return low_[p] == value && high_[p] == value; }

  Array lows_, highs_;
  const float *low_, *high_;
  int64_t width_, count_;
};

bool has_stuck_run(Queue& queue, const Array& lows, const Array& highs) {
  if (queue.on_cpu()) return Extremes(lows, highs).has_run();
  const int64_t height = lows.shape(0), width = lows.shape(1);
  const Array found = queue.empty(DType::kI32, {ceil_div(height, 64), width});
  queue.launch(queue.kernel("align/still/stuck_pixels", "find_stuck_runs"),
               Grid::cover({width, found.shape(0)}, {64, 1}), {lows, highs, height, width, found});
  return std::ranges::count(queue.download<int>(found), 1) > 0;
}

}  // namespace

std::optional<Correction> find_stuck_pixels(Queue& queue, const std::vector<int64_t>& sample,
                                            const std::function<Array(int64_t)>& frame_of) {
  if (sample.size() < 2) return std::nullopt;
  const Shape shape = frame_of(sample[0]).shape();
  const int64_t pixels = element_count(shape);
  if (pixels == 0) return std::nullopt;
  Accumulator lows(queue, shape, Accumulator::Kind::kMinimum), highs(queue, shape, Accumulator::Kind::kMaximum);
  int count = 0;
  for (const int64_t index : sample) {
    check_cancelled();
    const Array frame = resident_as(queue, frame_of(index), DType::kF32);
    // A frame that was dropped has no gaps.
    if (is_blank_frame(queue, frame, {})) continue;
    lows.add(frame);
    highs.add(frame);
    ++count;
  }
  if (count < 2 || !has_stuck_run(queue, lows.result(), highs.result())) return std::nullopt;
  const Extremes extremes(queue.to_host(lows.result()), queue.to_host(highs.result()));

  // In a few frames of small counts, small patches are alike by chance.
  const size_t least_pixels = count < 4 ? 12 : 4;
  std::vector<float> offsets;
  std::vector<bool> seen(pixels);
  for (int64_t p = 0; p < pixels; ++p) {
    if (!extremes.starts_patch(p) || seen[p]) continue;
    for (const int64_t stuck : extremes.stuck_patch(p, seen, least_pixels)) {
      offsets.resize(pixels);
      // The pixels next to a gap or a letter are often spoiled too.
      const int64_t y = stuck / shape[1], x = stuck % shape[1];
      for (int n = 0; n < 9; ++n)
        offsets[std::clamp<int64_t>(y + n / 3 - 1, 0, shape[0] - 1) * shape[1] +
                std::clamp<int64_t>(x + n % 3 - 1, 0, shape[1] - 1)] = NAN;
    }
  }
  // Frames without noise are alike wherever nothing has moved.
  const auto left_out = std::ranges::count_if(offsets, [](float offset) { return std::isnan(offset); });
  if (left_out == 0 || 2 * extremes.varying() < pixels - left_out || pixels - left_out < 400) return std::nullopt;
  return Correction(queue, queue.upload(offsets).reshape(shape), false);
}

}  // namespace voxelmill
