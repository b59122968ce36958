#include "voxelmill/tomo/levels.hpp"

#include <numeric>

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/pixel/arithmetic.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/correct/filling.hpp"

namespace voxelmill::tomo {
namespace {

struct Rounding : Pointwise {
  static constexpr const char* kFile = "tomo/levels";
#include "voxelmill/tomo/levels.kernel"
};

class Levels : public Step {
 public:
  Levels(const StagePtr& volume, DType dtype, double low, double high, std::shared_ptr<std::atomic<int64_t>> clipped)
      : Step("levels", volume, volume->layout().with_type(dtype)),
        low_(low),
        top_(white_of(dtype)),
        scale_(top_ / (high - low)),
        clipped_(std::move(clipped)) {}

 private:
  Cost own_cost(const Box& box) const override { return {5 * box.count(), 2e-9 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    // A few more than are needed, so that a thread's elements do not all fall into one set of a CPU's cache.
    const int64_t count = in.box.count(), threads = ceil_div(count, LEVEL_RUN) + 1031;
    const Array levels = queue.empty(DType::kF32, in.box.size), outside = queue.empty(DType::kU8, {threads});
    FOR_EACH_POINT(queue, Rounding, round_to_levels, {threads}, in.data, levels, outside, count, threads, low_, scale_,
                   top_);
    cast(queue, levels, out.data);
    const std::vector<uint8_t> counts = queue.download<uint8_t>(outside);
    *clipped_ += std::accumulate(counts.begin(), counts.end(), int64_t{0});
  }

  double low_, top_, scale_;
  std::shared_ptr<std::atomic<int64_t>> clipped_;
};

}  // namespace

StagePtr scaled_values(const StagePtr& volume, double scale) {
  const int64_t count = volume->layout().shape[0];
  if (scale == 1) return volume;
  return filled_in_and_scaled(volume, std::vector(count, static_cast<float>(scale)), std::vector(count, 0.0F));
}

StagePtr in_levels(const StagePtr& volume, DType dtype, double low, double high,
                   std::shared_ptr<std::atomic<int64_t>> clipped) {
  return std::make_shared<Levels>(volume, dtype, low, high, std::move(clipped));
}

}  // namespace voxelmill::tomo
