#include <optional>

#include "bindings.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill::python {

Value value_from(const nb::handle& object) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (int64_t integer = 0; nb::isinstance<nb::int_>(object) && nb::try_cast(object, integer)) return integer;
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::bytes>(object)) return path_from(nb::borrow<nb::bytes>(object));
  if (nb::isinstance<Image>(object)) return nb::cast<Image>(object);
  if (double number = 0; nb::try_cast(object, number)) return number;
  if (std::vector<double> numbers; nb::try_cast(object, numbers)) return numbers;
  return std::string(nb::repr(object).c_str());
}

void set_options(const OptionList& list, const nb::dict& keywords) {
  for (const auto& [name, value] : keywords) list.find(nb::cast<std::string_view>(name)).set(value_from(value));
}

void Call::run(const std::function<void(const Execution&)>& body) const {
  std::optional<nb::python_error> interrupt;
  std::vector<std::string> warnings;
  Execution watched = execution;
  watched.on_warning = [&](const std::string& message) { warnings.push_back(message); };
  watched.should_stop = [&] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) interrupt.emplace();
    return interrupt.has_value();
  };
  try {
    const nb::gil_scoped_release released;
    const Job job(watched);
    body(watched);
  } catch (const Error&) {
    if (!interrupt) throw;
  }
  if (interrupt) throw *std::move(interrupt);
  for (const std::string& message : warnings) nb::module_::import_("voxelmill._errors").attr("warn")(text_of(message));
}

void bind_call(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def(
          "__init__",
          [](Call* self, std::string device, const std::optional<Array>& out, const std::string& memory, int threads,
             uintptr_t stream) {
            new (self) Call{{.device = std::move(device),
                             .out = out.value_or(Array()),
                             .memory_bytes = memory.empty() ? 0 : parse_bytes(memory),
                             .threads = threads,
                             .stream = reinterpret_cast<void*>(stream)}};
          },
          "device"_a, "out"_a.none(), "memory"_a, "threads"_a, "stream"_a);
}

}  // namespace voxelmill::python
