// Warping whole frames through transforms that are found as the frames pass.
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/transform/warp_step.hpp"

namespace voxelmill {
namespace {

class MeasuringWarp : public WarpStep {
 public:
  MeasuringWarp(Setting setting, FrameMatrices matrices)
      : WarpStep(std::move(setting)), matrices_(std::move(matrices)) {}

 private:
  Box widen(const Box& box) const override { return with_whole_frames(box, layout().shape); }
  Box input_box(const Box& box) const override { return with_whole_frames(box, input()->layout().shape); }

  Cost own_cost(const Box& box) const override {
    const Cost own = warping_cost(box, input_box(box), dimensions() == 2), &one = matrices_.cost_of_one;
    return {own.bytes + one.bytes, own.core_seconds + static_cast<double>(frames_in(box)) * one.core_seconds};
  }

  void set_up(Queue& queue, const Execution& execution) override {
    if (matrices_.set_up) matrices_.set_up(queue, execution);
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    Shape shape{in.box.size.begin() + first_spatial(), in.box.size.end()};
    shape.insert(shape.begin(), frames_in(out.box));
    const Array frames = in.data.reshape(shape);
    std::vector<Transform> transforms(shape[0]);
    for (int64_t i = 0; i < shape[0]; ++i) {
      const Array frame = is_native(frames.dtype()) ? frames[i] : resident_as(queue, frames[i], DType::kF32);
      transforms[i] = matrices_.transform_of(queue, index_of(out.box, i), frame);
    }
    warp_tile(queue, in, out, std::move(transforms));
  }

  FrameMatrices matrices_;
};

}  // namespace

StagePtr warp_each(StagePtr input, FrameMatrices matrices, const Sampling& sampling, const Shape& shape) {
  return build_warp(std::move(input), matrices.dimensions, sampling, shape, [&](WarpStep::Setting setting) {
    return std::make_shared<MeasuringWarp>(std::move(setting), std::move(matrices));
  });
}

}  // namespace voxelmill
