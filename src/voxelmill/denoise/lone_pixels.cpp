#include "voxelmill/denoise/lone_pixels.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/denoise/averages.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// A lone pixel passes its neighbours by this many standard deviations, and by this many times their own range.
constexpr float kLoneDeviations = 8, kLoneRanges = 3;
constexpr int64_t kPixelsAtOnce = 1 << 15;

class LonePixelSearch {
 public:
  explicit LonePixelSearch(const NoiseModel& noise)
      : gain_(static_cast<float>(noise.gain)),
        offset_(static_cast<float>(noise.offset)),
        least_variance_(static_cast<float>(noise.read_noise * noise.read_noise + noise.gain * noise.gain)) {}

  /// Calls `found` with the index of each in contiguous frames, and its neighbours' median, from several threads.
  void run(const Array& frames, const std::function<void(int64_t index, float median)>& found) const {
    const int64_t height = frames.shape(-2), width = frames.shape(-1);
    parallel_for(frames.count() / width, ceil_div(kPixelsAtOnce, width), [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row) {
        const float* line = frames.data<float>() + row * width;
        const float* above = line + (row % height > 0 ? -width : width);
        const float* below = line + (row % height + 1 < height ? width : -width);
        for (int64_t x = 0; x < width; ++x) {
          const int64_t left = x > 0 ? x - 1 : 1, right = x + 1 < width ? x + 1 : x - 1;
          if (!is_beyond_noise(2 * line[x] - line[left] - line[right], std::min(line[left], line[right]))) continue;
          const std::optional<float> median = median_if_lone(
              line[x],
              {above[left], above[x], above[right], line[left], line[right], below[left], below[x], below[right]});
          if (median) found(row * width + x, *median);
        }
      }
    });
  }

 private:
  bool is_beyond_noise(float difference, float level) const {
    return difference * difference >
           kLoneDeviations * kLoneDeviations * (least_variance_ + gain_ * std::max(level - offset_, 0.0F));
  }

  std::optional<float> median_if_lone(float value, std::array<float, 8> around) const {
    const auto is_finite = [](float one) { return std::isfinite(one); };
    if (!is_finite(value) || !std::ranges::all_of(around, is_finite)) return std::nullopt;
    std::ranges::sort(around);
    // One neighbour may be of the same kind.
    const float low = around[1], high = around[6];
    const float excess = std::max(value - high, low - value) - kLoneRanges * (high - low);
    if (!(excess > 0 && is_beyond_noise(excess, high))) return std::nullopt;
    return (around[3] + around[4]) / 2;
  }

  float gain_, offset_, least_variance_;
};

class WithoutLonePixels : public Step {
 public:
  WithoutLonePixels(const StagePtr& input, const NoiseModel& noise)
      : Step("lone pixels", input, input->layout()), search_(noise) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    for (int axis = box.ndim() - 2; axis < box.ndim(); ++axis)
      wide.set_range(axis, box.start[axis] - 1, box.end(axis) + 1, layout().shape[axis]);
    return wide;
  }
  Cost own_cost(const Box& box) const override { return {8 * box.count(), 2e-9 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Array frames = queue.to_host(in.data), mended = Array::empty(DType::kF32, frames.shape());
    std::copy_n(frames.data<float>(), frames.count(), mended.data<float>());
    search_.run(frames, [&](int64_t index, float median) { mended.data<float>()[index] = median; });
    queue.copy(mended, out.data);
    queue.synchronize();
  }

  LonePixelSearch search_;
};

/// The filtered image, plus the original less the mended one.
class WithLonePixels : public MultiStep {
 public:
  WithLonePixels(const StagePtr& filtered, const StagePtr& original, const StagePtr& mended)
      : MultiStep("lone pixels", {filtered, original, mended}, filtered->layout()) {}

 private:
  Box box_of_input(size_t, const Box& box) const override { return box; }
  Cost own_cost(const Box& box) const override { return {4 * box.count()}; }

  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    const Array excess = queue.empty(DType::kF32, out.data.shape());
    queue.copy(in[1].data, excess);
    add_scaled(queue, excess, in[2].data, -1, false);
    queue.copy(in[0].data, out.data);
    add_scaled(queue, out.data, excess, 1, true);
  }
};

}  // namespace

bool has_lone_pixels(const std::vector<Array>& windows, const NoiseModel& noise) {
  std::atomic<bool> has_any = false;
  parallel_for(std::ssize(windows), 1, [&](int64_t i, int64_t) {
    LonePixelSearch(noise).run(windows[i], [&](int64_t, float) { has_any = true; });
  });
  return has_any;
}

StagePtr sparing_lone_pixels(const StagePtr& input, const NoiseModel& noise,
                             const std::function<StagePtr(const StagePtr&)>& filter) {
  const StagePtr mended = std::make_shared<WithoutLonePixels>(input, noise);
  return std::make_shared<WithLonePixels>(filter(mended), input, mended);
}

}  // namespace voxelmill
