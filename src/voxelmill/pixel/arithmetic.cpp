#include "voxelmill/pixel/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Array number(double value) {
  Array array = Array::empty(DType::kF32, {});
  *array.data<float>() = static_cast<float>(value);
  return array;
}

class CombineStep : public Step {
 public:
  CombineStep(const std::string& name, const StagePtr& input, DType dtype, const Combination& how,
              std::array<Array, 2> operands)
      : Step(name, input, {dtype, input->layout().shape, input->layout().axes, input->layout().voxel_size_um}),
        how_(how),
        operands_(std::move(operands)) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    if (how_.keeps_alpha) wide.set_range(box.ndim() - 1, 0, 4, 4);
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    int64_t bytes = 0;
    for (const Array& operand : operands_)
      bytes += operand && operand.ndim() > 0 ? 4 * trailing(box, operand).count() : 0;
    return {bytes, 4e-10 * static_cast<double>(box.count())};
  }

  static Box trailing(const Box& box, const Array& operand) {
    return {{box.start.end() - operand.ndim(), box.start.end()}, {box.size.end() - operand.ndim(), box.size.end()}};
  }

  /// An operand that repeats is moved once; one as large as the input goes tile by tile.
  void set_up(Queue& queue, const Execution&) override {
    for (size_t i = 0; i < 2; ++i)
      ready_[i] = operands_[i].ndim() < layout().ndim() ? resident_as(queue, operands_[i], DType::kF32) : operands_[i];
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const auto part = [&](const Array& operand) {
      return operand ? resident_as(queue, operand.view(trailing(out.box, operand)), DType::kF32) : operand;
    };
    combine(queue, how_, in.data, part(ready_[0]), part(ready_[1]), out.data);
  }

  Combination how_;
  std::array<Array, 2> operands_;
  std::array<Array, 2> ready_;
};

Array operand_of(const Image& image, const Layout& layout, std::string_view option) {
  const Array& array = image.data;
  require(!is_complex(array.dtype()) && array.ndim() <= layout.ndim() &&
              std::equal(array.shape().rbegin(), array.shape().rend(), layout.shape.rbegin()),
          "{} has shape {}; it must be a real number, or have the last axes of the image's {}", option,
          to_text(array.shape()), to_text(layout.shape));
  return array;
}

StagePtr combined(const std::string& name, StagePtr input, DType dtype, const Combination& how, Array b, Array c = {}) {
  const StagePtr native = to_native(std::move(input), name);
  return cast(std::make_shared<CombineStep>(name, native, is_native(dtype) ? dtype : DType::kF32, how,
                                            std::array{std::move(b), std::move(c)}),
              dtype);
}

StagePtr with_other(const std::string& name, const StagePtr& input, const Image& other, const Combination& how) {
  require(static_cast<bool>(other.data), "other is missing; it must be an image or a number");
  return combined(name, input, input->layout().dtype, how, operand_of(other, input->layout(), "other"));
}

StagePtr sparing_alpha(const std::string& name, const StagePtr& input, Combination how) {
  const Layout& layout = input->layout();
  how.keeps_alpha = layout.has_color() && layout.shape[layout.axis('S')] == 4;
  const auto build = [&](StagePtr ordered) { return combined(name, std::move(ordered), layout.dtype, how, number(1)); };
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
  list.add("dtype", dtype, "The result's type; float32 if not given");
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
  return with_other("blend", input, options.other,
                    {Formula::kLinear, static_cast<float>(1 - options.fraction), static_cast<float>(options.fraction)});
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
  const auto mean_of = [&](const Image& image, std::string_view option) {
    if (!image.data) return number(0);
    if (image.data.ndim() != (layout.has_color() ? 4 : 3)) return operand_of(image, layout, option);
    return operand_of(evaluate(reduce(stage_of(image.data), {"", Reduction::kMean}), {.device = "cpu"}), layout,
                      option);
  };
  return combined("flat_field", std::move(input), DType::kF32, {Formula::kFlatField}, mean_of(options.flat, "flat"),
                  mean_of(options.dark, "dark"));
}

StagePtr rescale(StagePtr input, const RescaleOptions& options) {
  check_options(options);
  const DType dtype = options.dtype.value_or(DType::kF32);
  const auto from = options.in_range.empty() ? std::vector{0.0, white_of(input->layout().dtype)} : options.in_range;
  const auto to = options.out_range.empty() ? std::vector{0.0, white_of(dtype)} : options.out_range;
  require(from[0] != from[1], "in_range is {} twice; its two values must differ", from[0]);
  const double gain = (to[1] - to[0]) / (from[1] - from[0]);
  return combined("rescale", std::move(input), dtype,
                  {Formula::kLinear, static_cast<float>(gain), static_cast<float>(to[0] - gain * from[0])}, number(1));
}

}  // namespace voxelmill
