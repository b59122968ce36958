#include "voxelmill/tomo/correct/filling.hpp"

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {
namespace {

struct LineFilling : Pointwise {
  static constexpr const char* kFile = "tomo/correct/filling";
#include "voxelmill/tomo/correct/filling.kernel"
};

class FillIn : public Step {
 public:
  FillIn(const StagePtr& floats, std::vector<float> scales, std::vector<float> offsets)
      : Step("fill_in", floats, floats->layout()), scales_(std::move(scales)), offsets_(std::move(offsets)) {}

 private:
  void set_up(Queue& queue, const Execution&) override {
    resident_scales_ = queue.upload(scales_);
    resident_offsets_ = queue.upload(offsets_);
  }

  Box widen(const Box& box) const override { return with_whole_rows(box, layout()); }

  Cost own_cost(const Box& box) const override { return {0, 1e-9 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Box& box = in.box;
    const int64_t bins = box.size.back(), lines = box.count() / bins / box.size[0];
    FOR_EACH_POINT(queue, LineFilling, fill_in_lines, {bins, lines, box.size[0]}, in.data, out.data,
                   resident_scales_.slice(0, box.start[0], box.end(0)),
                   resident_offsets_.slice(0, box.start[0], box.end(0)), bins, lines);
  }

  std::vector<float> scales_, offsets_;
  Array resident_scales_, resident_offsets_;
};

}  // namespace

StagePtr filled_in(const StagePtr& frames) {
  const int64_t count = frames->layout().shape[0];
  return std::make_shared<FillIn>(cast(frames, DType::kF32), std::vector(count, 1.0F), std::vector(count, 0.0F));
}

StagePtr filled_in_and_scaled(const StagePtr& views, const std::vector<float>& scales,
                              const std::vector<float>& offsets) {
  return std::make_shared<FillIn>(cast(views, DType::kF32), scales, offsets);
}

}  // namespace voxelmill::tomo
