#include "voxelmill/stream/gaps.hpp"

#include <utility>
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

struct GapSteps : Pointwise {
  static constexpr const char* kFile = "stream/gaps";
#include "voxelmill/stream/gaps.kernel"
};

/// As in the kernel.
constexpr int64_t kFillReach = 40;

Cost cost_of_pass(const Box& box) { return {0, 1e-9 * static_cast<double>(box.count())}; }

class GapMarking : public Step {
 public:
  GapMarking(const StagePtr& input, double invalid)
      : Step("gaps", input, input->layout()), invalid_(static_cast<float>(invalid)) {}

 private:
  Cost own_cost(const Box& box) const override { return cost_of_pass(box); }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    FOR_EACH_POINT(queue, GapSteps, mark_gaps, {out.data.count()}, in.data, out.data, invalid_, out.data.count());
  }

  float invalid_;
};

/// The last axes of its input are (y, x).
class GapFilling : public Step {
 public:
  explicit GapFilling(const StagePtr& input) : Step("gaps", input, input->layout()) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    for (int axis = box.ndim() - 2; axis < box.ndim(); ++axis) {
      wide.set_range(axis, box.start[axis] - kFillReach, box.end(axis) + kFillReach, layout().shape[axis]);
    }
    return wide;
  }
  Cost own_cost(const Box& box) const override { return cost_of_pass(box); }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    FOR_EACH_POINT(queue, GapSteps, fill_gaps, {out.data.count()}, in.data, out.data, in.data.shape(-2),
                   in.data.shape(-1), out.data.count());
  }
};

/// Without `marked`, the values' own NaN are the gaps.
class GapRestoring : public MultiStep {
 public:
  GapRestoring(const StagePtr& values, const StagePtr& marked, float mark)
      : MultiStep("gaps", marked ? std::vector{values, marked} : std::vector{values}, values->layout()), mark_(mark) {}

 private:
  Box box_of_input(size_t, const Box& box) const override { return box; }
  Cost own_cost(const Box& box) const override { return cost_of_pass(box); }
  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    FOR_EACH_POINT(queue, GapSteps, restore_gaps, {out.data.count()}, in[0].data, in.back().data, out.data, mark_,
                   out.data.count());
  }

  float mark_;
};

StagePtr with_gaps_in(DType dtype, const StagePtr& values, const StagePtr& marked) {
  const int bits = 8 * size_of(dtype) - (name_of(dtype).starts_with('i') ? 1 : 0);
  Metadata metadata = values->layout();
  metadata.invalid_value = is_integer(dtype) ? std::ldexp(1.0, bits) - 1 : NAN;
  const auto restored =
      std::make_shared<GapRestoring>(cast(values, DType::kF32), marked, static_cast<float>(*metadata.invalid_value));
  return relabel(round_averages(restored, dtype), metadata);
}

}  // namespace

bool has_marked_gaps(const Layout& layout) {
  return layout.invalid_value && !std::isnan(*layout.invalid_value) && !is_complex(layout.dtype);
}

StagePtr gaps_as_nan(StagePtr input) {
  Metadata metadata = input->layout();
  if (!has_marked_gaps(input->layout())) return input;
  const double invalid = *std::exchange(metadata.invalid_value, NAN);
  return relabel(std::make_shared<GapMarking>(cast(std::move(input), DType::kF32), invalid), metadata);
}

StagePtr around_gaps(StagePtr input, DType dtype, const Build& build) {
  const StagePtr marked = gaps_as_nan(std::move(input));
  if (marked->layout().ndim() < 2) return with_gaps_in(dtype, build(marked), marked);
  Metadata whole = marked->layout();
  whole.invalid_value.reset();
  const auto fill = [](const StagePtr& planes) { return std::make_shared<GapFilling>(planes); };
  const StagePtr filled = with_axes_last(marked, spatial_axes(marked->layout(), 2, "filling gaps"), fill);
  return with_gaps_in(dtype, build(relabel(filled, whole)), marked);
}

StagePtr spreading_gaps(StagePtr input, DType dtype, const Build& build) {
  return with_gaps_in(dtype, build(gaps_as_nan(std::move(input))), nullptr);
}

}  // namespace voxelmill
