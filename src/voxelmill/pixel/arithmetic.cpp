#include "voxelmill/pixel/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/pixel/wide_arithmetic.hpp"
#include "voxelmill/resample/mean_frame.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// In an integer type if it is whole, so that it counts as one.
StagePtr number(double value) {
  const Array array = Array::empty(DType::kF64, {});
  *array.data<double>() = value;
  for (const DType type : {DType::kU16, DType::kI16, DType::kU32, DType::kI64, DType::kU64}) {
    const double high = white_of(type), low = is_unsigned(type) ? 0 : -high - 1;
    if (value == std::floor(value) && value >= low && value <= high)
      return stage_of(resident_as(open_device("cpu").queue(), array, type));
  }
  return stage_of(array);
}

/// An operand this small is moved to the device once, and not again for each tile along the axes that it lacks.
constexpr int64_t kLargestKeptOperand = 4 << 20;

/// The inputs are the image, and one or two operands that have its last axes, in the types of combine or combine_wide.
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
    for (size_t i = 1; i < inputs().size(); ++i)
      bytes += is_kept(i) ? size_of(inputs()[i]->layout().dtype) * trailing(i, box).count() : 0;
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
    (is_native(layout().dtype) ? combine : combine_wide)(queue, how_, in[0].data, operands[0], operands[1], out.data);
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
  if (own.ndim() > 0) return gaps_as_nan(operand);
  const double value = *evaluate(cast(operand, DType::kF64), {.device = "cpu"}).data.data<double>();
  return std::abs(value) < 0x1p53 ? number(value) : operand;
}

/// float32, float64, or int64 for either 64-bit integer.
DType working_type(DType input, DType result, const Combination& how, const std::vector<StagePtr>& operands) {
  if (how.formula == Formula::kFlatField || !(is_wide(input) || is_wide(result))) return DType::kF32;
  const auto is_whole = [](const StagePtr& operand) { return is_integer(operand->layout().dtype); };
  const bool scales = how.formula == Formula::kLinear && (std::abs(how.p) != 1 || std::abs(how.q) != 1);
  return is_integer(input) && is_integer(result) && !scales && std::ranges::all_of(operands, is_whole) ? DType::kI64
                                                                                                       : DType::kF64;
}

/// What stands for `type` in work of the type `working`.
DType type_in_work(DType type, DType working) { return type == DType::kU64 && working == DType::kI64 ? type : working; }

StagePtr as_operand(const StagePtr& operand, DType working) {
  const StagePtr typed = cast(operand, type_in_work(operand->layout().dtype, working));
  return typed->layout().ndim() > 0 ? typed : stage_of(evaluate(typed, {.device = "cpu"}));
}

StagePtr combined(const std::string& name, StagePtr input, DType dtype, const Combination& how,
                  const std::vector<StagePtr>& operands) {
  if (has_marked_gaps(input->layout())) {
    return around_gaps(std::move(input), dtype,
                       [&](StagePtr filled) { return combined(name, std::move(filled), DType::kF32, how, operands); });
  }
  const auto build = [&](const StagePtr& frames) {
    const DType own = frames->layout().dtype, working = working_type(own, dtype, how, operands);
    const bool is_plain = working == DType::kF32;
    std::vector<StagePtr> inputs{is_plain ? to_native(frames, name) : cast(frames, type_in_work(own, working))};
    for (const StagePtr& operand : operands) inputs.push_back(as_operand(operand, working));
    const DType result = is_plain && is_native(dtype) ? dtype : type_in_work(dtype, working);
    return cast(std::make_shared<CombineStep>(name, inputs, result, how), dtype);
  };
  const Layout& layout = input->layout();
  const auto differs_by_frame = [&](const StagePtr& operand) {
    return operand->layout().ndim() >= layout.ndim() - layout.view_axis();
  };
  const StagePtr result =
      std::ranges::any_of(operands, differs_by_frame) ? build(input) : with_references(input, build);
  return with_scan(result, [](Scan& scan) { scan.holds.clear(); });
}

StagePtr other_of(const LazyImage& other, const StagePtr& input) {
  require(static_cast<bool>(other), "other is missing; it must be an image or a number");
  return operand_of(stage_of_lazy(other), input->layout(), "other");
}

DType type_of_sum(DType first, DType second, bool adds) {
  if (!is_integer(first)) return first == DType::kF64 ? first : DType::kF32;
  if (!is_integer(second)) return is_wide(first) ? DType::kF64 : DType::kF32;
  if (!is_wide(first) && !is_wide(second)) return DType::kF32;
  const bool is_huge = first == DType::kU64 || second == DType::kU64;
  return adds && is_huge && is_unsigned(first) && is_unsigned(second) ? DType::kU64 : DType::kI64;
}

StagePtr summed(const std::string& name, const StagePtr& input, const SumOptions& options, double sign) {
  const StagePtr other = other_of(options.other, input);
  const DType first = input->layout().dtype, second = other->layout().dtype;
  const DType dtype = options.dtype.value_or(type_of_sum(first, second, sign > 0));
  const bool must_fit = !options.dtype && is_integer(dtype) && std::max(size_of(first), size_of(second)) == 8;
  return combined(name, input, dtype, {.p = 1, .q = sign, .must_fit = must_fit}, {other});
}

StagePtr bounded(const std::string& name, const StagePtr& input, const LazyImage& other, Formula formula) {
  const DType dtype = input->layout().dtype;
  const StagePtr bound = other_of(other, input);
  // Rounding keeps the order, so it may come first.
  return combined(name, input, dtype, {formula}, {is_wide(dtype) ? cast(bound, dtype) : bound});
}

StagePtr sparing_alpha(const std::string& name, const StagePtr& input, Combination how,
                       const std::vector<StagePtr>& operands) {
  const Layout& layout = input->layout();
  how.keeps_alpha = layout.has_color() && layout.shape[layout.axis('S')] == 4;
  const auto build = [&](StagePtr ordered) { return combined(name, std::move(ordered), layout.dtype, how, operands); };
  return how.keeps_alpha ? with_axes_last(input, {layout.axis('S')}, build) : build(input);
}

}  // namespace

double white_of(DType type) {
  return is_integer(type) ? std::ldexp(1.0, 8 * size_of(type) - (name_of(type).front() == 'i' ? 1 : 0)) - 1 : 1;
}

void OperandOptions::describe(OptionList& list) {
  list.add("other", other, "A number, a frame, or an image of the same shape").required();
}

void SumOptions::describe(OptionList& list) {
  list.add("other", other, "A number, a frame, or an image of the same shape").required();
  list.add("dtype", dtype, "The result's type, into which it is saturated; one that holds it if not given");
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

StagePtr add(StagePtr input, const SumOptions& options) { return summed("add", input, options, 1); }
StagePtr subtract(StagePtr input, const SumOptions& options) { return summed("subtract", input, options, -1); }
StagePtr minimum(StagePtr input, const OperandOptions& options) {
  return bounded("minimum", input, options.other, Formula::kMinimum);
}
StagePtr maximum(StagePtr input, const OperandOptions& options) {
  return bounded("maximum", input, options.other, Formula::kMaximum);
}

StagePtr blend(StagePtr input, const BlendOptions& options) {
  check_options(options);
  const Combination how{Formula::kLinear, 1 - options.fraction, options.fraction};
  const StagePtr other = other_of(options.other, input);
  const DType dtype = options.dtype.value_or(input->layout().dtype);
  if (dtype == DType::kF64) return combined("blend", input, dtype, how, {other});
  return round_averages(combined("blend", to_native(input, "blend"), DType::kF32, how, {other}), dtype);
}

StagePtr threshold(StagePtr input, const ThresholdOptions& options) {
  check_options(options);
  const double top = options.top.value_or(white_of(input->layout().dtype));
  const auto as_whole = [&](double value, double whole) {
    return number(is_integer(input->layout().dtype) ? whole : value);
  };
  return sparing_alpha("threshold", input, {Formula::kThreshold},
                       {as_whole(*options.level, std::floor(*options.level)), as_whole(top, std::nearbyint(top))});
}

StagePtr invert(StagePtr input, const InvertOptions& options) {
  check_options(options);
  const DType type = input->layout().dtype;
  const double top = options.top.value_or(name_of(type).front() == 'i' ? -1 : white_of(type));
  return sparing_alpha("invert", input, {Formula::kLinear, -1, 1}, {number(top)});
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
  return combined("rescale", std::move(input), dtype, {Formula::kLinear, gain, 1}, {number(to[0] - gain * from[0])});
}

}  // namespace voxelmill
