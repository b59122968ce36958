#include <optional>

#include "lazy.hpp"
#include "progress.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill::python {

namespace {

IterationCallback callback_from(const nb::handle& function) {
  return [held = share(nb::borrow(function))](int iteration, double residual) {
    const nb::gil_scoped_acquire gil;
    return static_cast<bool>(nb::bool_(nb::handle(static_cast<PyObject*>(held.get()))(iteration, residual)));
  };
}

}  // namespace

Value value_from(const nb::handle& object) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (int64_t integer = 0; nb::isinstance<nb::int_>(object) && nb::try_cast(object, integer)) return integer;
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (std::vector<double> numbers; nb::isinstance<nb::list>(object) && nb::try_cast(object, numbers)) return numbers;
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::bytes>(object)) return path_from(nb::borrow<nb::bytes>(object));
  if (nb::isinstance<Image>(object)) return nb::cast<Image>(object);
  if (nb::isinstance<Lazy>(object)) return StagePtr(share(nb::borrow(object)), nb::cast<Lazy&>(object).stage().get());
  if (nb::isinstance<Geometry>(object)) return std::make_shared<const Geometry>(nb::cast<const Geometry&>(object));
  if (PyCallable_Check(object.ptr()) != 0) return callback_from(object);
  if (double number = 0; nb::try_cast(object, number)) return number;
  return std::string(nb::repr(object).c_str());
}

Pipeline::Settings settings_from(const nb::dict& keywords) {
  Pipeline::Settings settings;
  for (const auto& [name, value] : keywords) settings.emplace_back(nb::cast<std::string>(name), value_from(value));
  return settings;
}

void set_options(const OptionList& list, const nb::dict& keywords) {
  for (const auto& [name, value] : keywords) list.find(nb::cast<std::string_view>(name)).set(value_from(value));
}

void Call::run(const std::function<void(const Execution&)>& body) const {
  std::optional<nb::python_error> interrupt;
  std::vector<std::string> warnings;
  Execution watched = execution;
  watched.on_warning = [&](const std::string& message) { warnings.push_back(message); };
  ProgressRelay relay(progress);
  const auto in_python = [&](const std::function<void()>& work) {
    const nb::gil_scoped_acquire gil;
    try {
      if (!interrupt) work();
    } catch (nb::python_error& error) {
      interrupt.emplace(std::move(error));
    }
  };
  watched.should_stop = [&] {
    in_python([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      relay.tick();
    });
    return interrupt.has_value() || *is_cancelled;
  };
  watched.on_progress = [&](int64_t done, int64_t total) {
    // Taking the GIL would slow a short call that nobody follows.
    progress.is_none() ? relay.update(done, total) : in_python([&] { relay.update(done, total); });
  };
  try {
    const nb::gil_scoped_release released;
    const Job job(watched);
    body(watched);
  } catch (const Error&) {
    relay.close();
    if (!interrupt) throw;
  }
  relay.close();
  if (interrupt) throw *std::move(interrupt);
  for (const std::string& message : warnings) nb::module_::import_("voxelmill._errors").attr("warn")(text_of(message));
}

void bind_call(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def(
          "__init__",
          [](Call* self, std::string device, const std::optional<Array>& out, const std::string& memory, int threads,
             uintptr_t stream, nb::object progress) {
            new (self) Call{{.device = std::move(device),
                             .out = out.value_or(Array()),
                             .memory_bytes = memory.empty() ? 0 : parse_bytes(memory),
                             .threads = threads,
                             .stream = reinterpret_cast<void*>(stream)},
                            std::move(progress)};
          },
          "device"_a, "out"_a.none(), "memory"_a, "threads"_a, "stream"_a, "progress"_a.none())
      .def("cancel", [](const Call& call) { *call.is_cancelled = true; });
}

}  // namespace voxelmill::python
