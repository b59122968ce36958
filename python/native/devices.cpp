#include "bindings.hpp"
#include "voxelmill/device/cpu/instruction_sets.hpp"
#include "voxelmill/device/cuda/compiler.hpp"
#include "voxelmill/device/dialect.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill::python {
namespace {

using Released = nb::call_guard<nb::gil_scoped_release>;

std::pair<std::string, std::string> auto_device() {
  const DeviceChoice choice = choose_device("auto", {.core_seconds = 1e6});
  return {choice.device.info().id, choice.reason};
}

size_t compile_for_cuda(const std::string& name, const std::map<std::string, std::string>& macros, int arch) {
  Defines defines;
  for (const auto& [macro, value] : macros) defines.emplace_back(macro, value);
  return cuda::compile(name, translate(Backend::kCuda, name + ".kernel", embedded_kernel(name), defines).text, arch)
      .size();
}

const Bindings kDevicesBindings([](nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("id", &DeviceInfo::id)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("detail", &DeviceInfo::detail)
      .def_ro("problem", &DeviceInfo::problem)
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes);
  module.def("devices", devices, Released());
  module.def("auto_device", auto_device, Released());
  module.def("release_memory", release_memory, Released());
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set, "name"_a);
  module.def("compile_for_cuda", compile_for_cuda, "name"_a, "defines"_a, "arch"_a, Released());
});

}  // namespace
}  // namespace voxelmill::python
