// Warping whole frames through matrices that are found as the frames pass.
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
    const double seconds_per_pixel = sampling().interpolation == Interpolation::kSpline ? 5e-9 : 1.5e-9;
    return {scratch_bytes(box, input_box(box)) + matrices_.cost_of_one.bytes,
            seconds_per_pixel * static_cast<double>(box.count()) +
                static_cast<double>(frames_in(box)) * matrices_.cost_of_one.core_seconds};
  }

  void set_up(Queue& queue, const Execution& execution) override {
    if (matrices_.set_up) matrices_.set_up(queue, execution);
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const auto as_frames = [](const Array& tile) { return tile.reshape({-1, tile.shape(-2), tile.shape(-1)}); };
    const Array frames = as_frames(in.data);
    std::vector<Matrix> matrices(frames.shape(0));
    for (int64_t i = 0; i < frames.shape(0); ++i) {
      const Array frame = is_native(frames.dtype()) ? frames[i] : resident_as(queue, frames[i], DType::kF32);
      matrices[i] = matrices_.matrix_of(queue, index_of(out.box, i), frame);
    }
    fill_tile(queue, in, out, [&](const Array& from, const Array& to, const Sampling& own, int64_t place) {
      warp_frames(queue, as_frames(from), as_frames(to), matrices, own, place);
    });
  }

  FrameMatrices matrices_;
};

}  // namespace

StagePtr warp_each(StagePtr input, FrameMatrices matrices, const Sampling& sampling, const Shape& shape) {
  return build_warp(std::move(input), 2, sampling, shape, [&](WarpStep::Setting setting) {
    return std::make_shared<MeasuringWarp>(std::move(setting), std::move(matrices));
  });
}

}  // namespace voxelmill
