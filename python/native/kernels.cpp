// Users' kernels.
#include <nanobind/stl/tuple.h>

#include "interop.hpp"
#include "voxelmill/device/cuda/compiler.hpp"
#include "voxelmill/device/dialect.hpp"
#include "voxelmill/jobs/pipeline.hpp"
#include "voxelmill/kernel/kernel_stages.hpp"

namespace voxelmill::python {
namespace {

/// What is none of these becomes no bytes, which every parameter refuses in its own words.
std::vector<KernelArgument> arguments_from(const nb::list& values) {
  std::vector<KernelArgument> arguments;
  for (const nb::handle value : values) {
    if (nb::isinstance<Array>(value)) {
      arguments.emplace_back(nb::cast<Array>(value));
    } else if (nb::isinstance<Texture>(value)) {
      arguments.emplace_back(nb::cast<Texture>(value));
    } else if (nb::isinstance<LocalBytes>(value)) {
      arguments.emplace_back(nb::cast<LocalBytes>(value));
    } else if (nb::isinstance<nb::bytes>(value)) {
      const auto bytes = nb::borrow<nb::bytes>(value);
      const auto* first = static_cast<const std::byte*>(bytes.data());
      arguments.emplace_back(std::vector(first, first + bytes.size()));
    } else if (int64_t whole = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, whole)) {
      arguments.emplace_back(whole);
    } else if (double number = 0; nb::try_cast(value, number)) {
      arguments.emplace_back(number);
    } else if (std::vector<double> parts; nb::try_cast(value, parts)) {
      arguments.emplace_back(std::move(parts));
    } else {
      arguments.emplace_back(std::vector<std::byte>());
    }
  }
  return arguments;
}

UserKernel make_kernel(std::string_view source, const std::string& name, const std::string& device,
                       const std::map<std::string, std::string>& macros, const std::string& file) {
  KernelOptions options{name, device, {}, file};
  for (const auto& [macro, value] : macros) options.defines.emplace_back(macro, value);
  return UserKernel(source, options);
}

/// The name of each parameter, whether it takes an array, and whether it writes to that.
auto parameters_of(const UserKernel& kernel) {
  std::vector<std::tuple<std::string, bool, bool>> parameters;
  for (const Signature::Parameter& parameter : kernel.source().signature.parameters) {
    parameters.emplace_back(parameter.name, parameter.kind == Signature::Kind::kArray, !parameter.is_const);
  }
  return parameters;
}

double launch(const UserKernel& kernel, const nb::list& values, Shape grid, Shape group, const QueueRef* queue,
              uintptr_t stream, bool timed, int64_t shared_bytes) {
  const std::vector<KernelArgument> arguments = arguments_from(values);
  const nb::gil_scoped_release released;
  return kernel(arguments, {std::move(grid), std::move(group), queue == nullptr ? nullptr : queue->queue.get(),
                            reinterpret_cast<void*>(stream), timed, shared_bytes});
}

/// For tests on a machine without a card: the size of the binary for these textures' formats.
size_t cuda_binary_size(const UserKernel& kernel, const std::vector<Texture>& textures, int arch) {
  const KernelSource& source = kernel.source();
  std::vector<Defines> bindings;
  for (const auto& [position, declared] : source.textures)
    bindings.push_back(textures.at(bindings.size()).binding(declared.surface).defines);
  return cuda::compile(source.file,
                       translate(Backend::kCuda, source.file, source.expanded(bindings), source.defines).text, arch)
      .size();
}

Image run_elementwise(std::string_view expression, const nb::dict& values, std::string_view dtype, const Call& call) {
  std::vector<Operand> operands;
  for (const auto& [name, value] : values) {
    Operand& operand = operands.emplace_back(Operand{nb::cast<std::string>(name), 0.0});
    nb::isinstance<Image>(value) ? void(operand.value = nb::cast<Image>(value))
                                 : void(operand.value = nb::cast<double>(value));
  }
  Image result;
  call.run(
      [&](const Execution& execution) { result = elementwise(expression, operands, parse_dtype(dtype), execution); });
  return result;
}

const Bindings kKernelsBindings([](nb::module_& module) {
  nb::class_<LocalBytes>(module, "LocalBytes").def(nb::init<int64_t>());
  nb::class_<UserKernel>(module, "Kernel")
      .def_static("of", make_kernel)
      .def_static("adopt",
                  [](const QueueRef& queue, const Foreign& object, bool from_program, std::string_view declaration,
                     std::string_view name) {
                    return UserKernel::adopt(queue->device(), object, from_program, declaration, name);
                  })
      .def_prop_ro("name", [](const UserKernel& kernel) { return kernel.source().signature.name; })
      .def_prop_ro("takes_textures", [](const UserKernel& kernel) { return !kernel.source().textures.empty(); })
      .def("parameters", parameters_of)
      .def(
          "handles",
          [](const UserKernel& kernel) {
            const Program& program = kernel.program(kernel.device_for({}));
            return std::pair{reinterpret_cast<uintptr_t>(program.handle.get()),
                             reinterpret_cast<uintptr_t>(program.kernel(kernel.source().signature.name).handle)};
          },
          Released())
      .def("launch", launch, "arguments"_a, "grid"_a, "group"_a, "queue"_a.none(), "stream"_a, "timed"_a,
           "shared_bytes"_a)
      .def(
          "add_to",
          [](const UserKernel& kernel, Pipeline& pipeline, const nb::list& extra, std::optional<int64_t> halo) {
            pipeline.then(kernel.source().signature.name,
                          [kernel, halo, arguments = arguments_from(extra)](StagePtr input) {
                            return apply_kernel(std::move(input), kernel, arguments, halo);
                          });
          },
          "pipeline"_a, "extra"_a, "halo"_a.none())
      .def("compile_for_cuda", cuda_binary_size, Released());
  module.def("elementwise", run_elementwise);
});

}  // namespace
}  // namespace voxelmill::python
