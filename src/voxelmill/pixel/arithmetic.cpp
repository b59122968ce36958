#include "voxelmill/pixel/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/mean_frame.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

StagePtr number(double value) {
  Array array = Array::empty(DType::kF32, {});
  *array.data<float>() = static_cast<float>(value);
  return stage_of(array);
}

/// An operand this small is moved to the device once, and not again for each tile along the axes that it lacks.
constexpr int64_t kLargestKeptOperand = 4 << 20;

/// The inputs are the image, and one or two float32 operands that have its last axes.
class CombineStep : public MultiStep {
 public:
  CombineStep(const std::string& name, const std::vector<StagePtr>& inputs, DType dtype, const Combination& how)
      : MultiStep(name, inputs, inputs[0]->layout().with_type(dtype)), how_(how) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    if (how_.keeps_alpha) wide.set_range(box.ndim() - 1, 0, 4, 4);
    return wide;
  }

  bool is_kept(size_t input) const {
    const Layout& operand = inputs()[input]->layout();
    return input > 0 && operand.ndim() > 0 && operand.ndim() < layout().ndim() &&
           element_count(operand.shape) <= kLargestKeptOperand;
  }

  Box trailing(size_t input, const Box& box) const {
    const int ndim = inputs()[input]->layout().ndim();
    return {{box.start.end() - ndim, box.start.end()}, {box.size.end() - ndim, box.size.end()}};
  }

  Box box_of_input(size_t input, const Box& box) const override {
    return is_kept(input) ? Box::whole(Shape(inputs()[input]->layout().ndim(), 0)) : trailing(input, box);
  }

  Cost own_cost(const Box& box) const override {
    int64_t bytes = 0;
    for (size_t i = 1; i < inputs().size(); ++i) bytes += is_kept(i) ? 4 * trailing(i, box).count() : 0;
    return {bytes, 4e-10 * static_cast<double>(box.count())};
  }

  void set_up(Queue& queue, const Execution&) override {
    for (size_t i = 1; i < inputs().size(); ++i) {
      if (is_kept(i)) kept_[i - 1] = inputs()[i]->fetch(queue, Box::whole(inputs()[i]->layout().shape));
    }
  }

  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    std::array<Array, 2> operands;
    for (size_t i = 1; i < in.size(); ++i) {
      operands[i - 1] = is_kept(i) ? queue.resident(kept_[i - 1].view(trailing(i, out.box))) : in[i].data;
    }
    combine(queue, how_, in[0].data, operands[0], operands[1], out.data);
  }

  Combination how_;
  std::array<Array, 2> kept_;
};

StagePtr operand_of(const StagePtr& operand, const Layout& layout, std::string_view option) {
  const Layout& own = operand->layout();
  require(!is_complex(own.dtype) && own.ndim() <= layout.ndim() &&
              std::equal(own.shape.rbegin(), own.shape.rend(), layout.shape.rbegin()),
          "{} has shape {}; it must be a real number, or have the last axes of the image's {}", option,
          to_text(own.shape), to_text(layout.shape));
  if (own.ndim() > 0) return cast(operand, DType::kF32);
  return stage_of(evaluate(cast(operand, DType::kF32), {.device = "cpu"}));
}

StagePtr combined(const std::string& name, StagePtr input, DType dtype, const Combination& how,
                  const std::vector<StagePtr>& operands) {
  const auto build = [&](StagePtr frames) {
    std::vector<StagePtr> inputs{to_native(std::move(frames), name)};
    inputs.insert(inputs.end(), operands.begin(), operands.end());
    return cast(std::make_shared<CombineStep>(name, inputs, is_native(dtype) ? dtype : DType::kF32, how), dtype);
  };
  const Layout& layout = input->layout();
  const auto differs_by_frame = [&](const StagePtr& operand) {
    return operand->layout().ndim() >= layout.ndim() - layout.view_axis();
  };
  const StagePtr result =
      std::ranges::any_of(operands, differs_by_frame) ? build(input) : with_references(input, build);
  return with_scan(result, [](Scan& scan) { scan.holds.clear(); });
}

StagePtr with_other(const std::string& name, const StagePtr& input, const LazyImage& other, const Combination& how) {
  require(static_cast<bool>(other), "other is missing; it must be an image or a number");
  return combined(name, input, input->layout().dtype, how,
                  {operand_of(stage_of_lazy(other), input->layout(), "other")});
}

StagePtr sparing_alpha(const std::string& name, const StagePtr& input, Combination how) {
  const Layout& layout = input->layout();
  how.keeps_alpha = layout.has_color() && layout.shape[layout.axis('S')] == 4;
  const auto build = [&](StagePtr ordered) {
    return combined(name, std::move(ordered), layout.dtype, how, {number(1)});
  };
  return how.keeps_alpha ? with_axes_last(input, {layout.axis('S')}, build) : build(input);
}

}  // namespace

double white_of(DType type) {
  return is_integer(type) ? std::ldexp(1.0, 8 * size_of(type) - (name_of(type).front() == 'i' ? 1 : 0)) - 1 : 1;
}

void OperandOptions::describe(OptionList& list) {
  list.add("other", other, "A number, a frame, or an image of the same shape").required();
}

void BlendOptions::describe(OptionList& list) {
  list.add("other", other, "A number, a frame, or an image of the same shape").required();
  list.add("fraction", fraction, "The other's share").at_least(0).at_most(1);
  list.add("dtype", dtype, kResultTypeHelp);
}

void ThresholdOptions::describe(OptionList& list) {
  list.add("level", level, "Values above this become top, and all others 0").required();
  list.add("top", top, "The type's largest value, or 1 for floats, if not given");
}

void InvertOptions::describe(OptionList& list) {
  list.add("top", top,
           "The value to subtract from; the type's largest, -1 for signed integers or 1 for floats if not given");
}

void FlatFieldOptions::describe(OptionList& list) {
  list.add("flat", flat, "One or more frames without the sample").required();
  list.add("dark", dark, "One or more frames without light");
}

void RescaleOptions::describe(OptionList& list) {
  list.add("dtype", dtype, "The result's type; float32 if not given").positional();
  list.add("in_range", in_range, "Two values of the input; 0 and its type's largest, or 1 for floats, if not given")
      .length({2});
  list.add("out_range", out_range, "What they become; likewise for the result's type if not given").length({2});
}

StagePtr add(StagePtr input, const OperandOptions& options) {
  return with_other("add", input, options.other, {Formula::kLinear, 1, 1});
}
StagePtr subtract(StagePtr input, const OperandOptions& options) {
  return with_other("subtract", input, options.other, {Formula::kLinear, 1, -1});
}
StagePtr minimum(StagePtr input, const OperandOptions& options) {
  return with_other("minimum", input, options.other, {Formula::kMinimum});
}
StagePtr maximum(StagePtr input, const OperandOptions& options) {
  return with_other("maximum", input, options.other, {Formula::kMaximum});
}

StagePtr blend(StagePtr input, const BlendOptions& options) {
  check_options(options);
  const Combination how{Formula::kLinear, static_cast<float>(1 - options.fraction),
                        static_cast<float>(options.fraction)};
  const StagePtr other = operand_of(stage_of_lazy(options.other), input->layout(), "other");
  return round_averages(combined("blend", input, DType::kF32, how, {other}),
                        options.dtype.value_or(input->layout().dtype));
}

StagePtr threshold(StagePtr input, const ThresholdOptions& options) {
  check_options(options);
  const double top = options.top.value_or(white_of(input->layout().dtype));
  return sparing_alpha("threshold", input,
                       {Formula::kThreshold, static_cast<float>(*options.level), static_cast<float>(top)});
}

StagePtr invert(StagePtr input, const InvertOptions& options) {
  check_options(options);
  const DType type = input->layout().dtype;
  const double top = options.top.value_or(name_of(type).front() == 'i' ? -1 : white_of(type));
  return sparing_alpha("invert", input, {Formula::kLinear, -1, static_cast<float>(top)});
}

StagePtr flat_field(StagePtr input, const FlatFieldOptions& options) {
  check_options(options);
  const Layout layout = input->layout();
  const auto mean_of = [&](const LazyImage& image, std::string_view option) {
    if (!image) return number(0);
    const StagePtr frames = stage_of_lazy(image);
    const bool is_stack = frames->layout().ndim() == (layout.has_color() ? 4 : 3);
    return operand_of(is_stack ? stage_of(mean_frame(frames)) : frames, layout, option);
  };
  const StagePtr result = combined("flat_field", std::move(input), DType::kF32, {Formula::kFlatField},
                                   {mean_of(options.flat, "flat"), mean_of(options.dark, "dark")});
  return with_scan(result, [](Scan& scan) {
    scan.lose_references("");
    scan.references_lost.clear();
    scan.holds = "transmission";
  });
}

StagePtr rescale(StagePtr input, const RescaleOptions& options) {
  check_options(options);
  const DType dtype = options.dtype.value_or(DType::kF32);
  const auto from = options.in_range.empty() ? std::vector{0.0, white_of(input->layout().dtype)} : options.in_range;
  const auto to = options.out_range.empty() ? std::vector{0.0, white_of(dtype)} : options.out_range;
  require(from[0] != from[1], "in_range is {} twice; its two values must differ", from[0]);
  const double gain = (to[1] - to[0]) / (from[1] - from[0]);
  return combined("rescale", std::move(input), dtype,
                  {Formula::kLinear, static_cast<float>(gain), static_cast<float>(to[0] - gain * from[0])},
                  {number(1)});
}

}  // namespace voxelmill
