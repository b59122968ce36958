#include "voxelmill/kernel/kernel_stages.hpp"

#include <algorithm>
#include <cctype>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/strides.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/stream/window.hpp"

namespace voxelmill {
namespace {

class Elementwise : public MultiStep {
 public:
  /// `numbers` follow the inputs among the kernel's parameters.
  Elementwise(std::vector<StagePtr> inputs, Layout output, UserKernel kernel, std::vector<KernelArgument> numbers)
      : MultiStep("elementwise", std::move(inputs), std::move(output)),
        kernel_(std::move(kernel)),
        numbers_(std::move(numbers)) {}

 private:
  Box box_of_input(size_t, const Box& box) const override { return box; }
  Cost own_cost(const Box& box) const override { return {0, 1e-9 * static_cast<double>(box.count())}; }

  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    std::vector<KernelArgument> arguments{out.data, out.data.count()};
    for (const Tile& tile : in) arguments.emplace_back(tile.data);
    arguments.insert(arguments.end(), numbers_.begin(), numbers_.end());
    kernel_(arguments, {.grid = {out.data.count()}, .queue = &queue});
  }

  UserKernel kernel_;
  std::vector<KernelArgument> numbers_;
};

/// The kernels of recent expressions, so that a call in a loop compiles once.
UserKernel kernel_of(const std::string& source, const std::string& device) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<std::string, std::string>, UserKernel>;
  const std::lock_guard lock(mutex);
  if (known.size() > 256) known.clear();
  return known.try_emplace({source, device}, source, KernelOptions{.device = device, .file = "elementwise"})
      .first->second;
}

Shape common_shape(const std::vector<Operand>& operands) {
  Shape shape;
  for (const Operand& operand : operands) {
    const auto* image = std::get_if<Image>(&operand.value);
    if (image == nullptr) continue;
    const Shape& own = image->data.shape();
    const Shape before = shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      int64_t& length = shape[shape.size() - own.size() + axis];
      require(length == 1 || own[axis] == 1 || length == own[axis], "{} has shape {}, which does not broadcast with {}",
              operand.name, to_text(own), to_text(before));
      if (length == 1) length = own[axis];
    }
  }
  return shape;
}

Image broadcast(const Image& image, const Shape& shape) {
  if (image.data.shape() == shape) return image;
  Shape strides(shape.size(), 0);
  for (int axis = 0; axis < image.data.ndim(); ++axis) {
    if (image.data.shape(axis) > 1) strides[shape.size() - image.data.ndim() + axis] = image.data.strides()[axis];
  }
  return restrided(image.data, shape, std::move(strides));
}

}  // namespace

StagePtr apply_kernel(StagePtr input, const UserKernel& kernel, std::vector<KernelArgument> extra,
                      std::optional<int64_t> halo) {
  const Signature& signature = kernel.source().signature;
  const std::vector<Signature::Parameter>& parameters = signature.parameters;
  const auto is_array = [&](size_t i) { return parameters[i].kind == Signature::Kind::kArray; };
  const DType type = parameters.empty() ? DType::kF64 : parameters[0].dtype.value_or(DType::kF64);
  require(parameters.size() >= 4 && is_array(0) && is_array(1) && parameters[0].is_const && !parameters[1].is_const &&
              is_native(type) && parameters[1].dtype == type,
          "kernel {} cannot be a step: its parameters must begin with const T* in, T* out, int width and int height, "
          "where T is u8, u16, i16 or float",
          signature.name);
  require(parameters.size() == 4 + extra.size(), "kernel {} takes {} arguments after its height, not {}",
          signature.name, parameters.size() - 4, extra.size());
  require(type == DType::kF32 || type == input->layout().dtype, "argument '{}' of kernel {} is {}; it must be {}",
          parameters[0].name, signature.name, name_of(input->layout().dtype), name_of(type));
  require(halo.value_or(0) >= 0, "halo is {}; it must be at least 0", halo.value_or(0));
  const int64_t reach = std::min(halo.value_or(INT32_MAX), int64_t{INT32_MAX});
  WindowFilter filter{.name = signature.name, .halo = {reach, reach}, .nanoseconds_per_element = 20};
  filter.run = [kernel, extra = std::move(extra)](Queue& queue, const Array& in, const Array& out) {
    std::vector<KernelArgument> arguments{in, out, in.shape(2), in.shape(1)};
    arguments.insert(arguments.end(), extra.begin(), extra.end());
    kernel(arguments, {.grid = {in.shape(2), in.shape(1), in.shape(0)}, .queue = &queue});
  };
  return apply_filter(cast(std::move(input), type), std::move(filter));
}

Image elementwise(std::string_view expression, const std::vector<Operand>& operands, DType dtype,
                  const Execution& execution) {
  const Shape shape = common_shape(operands);
  std::vector<const Operand*> arrays;
  std::vector<KernelArgument> numbers;
  std::string scalars, pointers, loads;
  for (const Operand& operand : operands) {
    const std::string& name = operand.name;
    require(!name.empty() && !name.starts_with("vm_") &&
                std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }),
            "an operand is named '{}'; it must be a C identifier that does not begin with vm_", name);
    if (const auto* number = std::get_if<double>(&operand.value)) {
      numbers.emplace_back(*number);
      scalars += ", float " + name;
    } else {
      arrays.push_back(&operand);
    }
  }
  require(!arrays.empty(), "elementwise needs an array among its operands");
  std::stable_partition(arrays.begin(), arrays.end(),
                        [&](const Operand* one) { return std::get<Image>(one->value).data.shape() == shape; });

  std::vector<StagePtr> stages;
  Device* holder = nullptr;
  Execution placed = execution;
  for (const Operand* operand : arrays) {
    const auto& image = std::get<Image>(operand->value);
    if (holder == nullptr) holder = image.data.device();
    if (!image.data.on_host() && image.data.device() != holder) {
      fail(ErrorCode::kArgument, "{} is on {}, but another operand is on {}", operand->name,
           image.data.device()->info().id, holder->info().id);
    }
    stages.push_back(to_native(stage_of(broadcast(image, shape)), "elementwise"));
    pointers +=
        fmt::format(", VM_GLOBAL const {}* vm_in{}", kernel_name_of(stages.back()->layout().dtype), stages.size());
    loads += fmt::format("  const float {} = vm_in{}[vm_i];\n", operand->name, stages.size());
  }
  Layout layout = stages[0]->layout();
  layout.dtype = is_native(dtype) ? dtype : DType::kF32;
  const UserKernel kernel = kernel_of(
      fmt::format("VM_KERNEL void elementwise(VM_GLOBAL {0}* vm_out, i64 vm_count{1}{2}) {{\n  const i64 vm_i = "
                  "vm_global_index();\n"
                  "  if (vm_i >= vm_count) return;\n{3}  const float vm_value = (\n#line 1 \"expression\"\n{4});\n"
                  "  vm_out[vm_i] = vm_round({0}, vm_value);\n}}\n",
                  kernel_name_of(layout.dtype), pointers, scalars, loads, expression),
      execution.device);
  placed.device = kernel.device_for({}, holder).info().id;
  return evaluate(cast(std::make_shared<Elementwise>(stages, layout, kernel, std::move(numbers)), dtype), placed);
}

}  // namespace voxelmill
