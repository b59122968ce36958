// Queues, events, device arrays and raw handles.
#include "interop.hpp"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "voxelmill/device/registry.hpp"
#include "voxelmill/texture/texture.hpp"

namespace voxelmill::python {
namespace {

void* pointer(uintptr_t handle) { return reinterpret_cast<void*>(handle); }
uintptr_t number(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

/// `stream` is the caller's, for the shared queue; without one the queue is the holder's own.
QueueRef make_queue(const std::string& name, const std::optional<Array>& held, std::optional<uintptr_t> stream) {
  Device& device = kernel_device(name, held ? held->device() : nullptr);
  if (stream) return {{std::shared_ptr<void>(), &device.queue(pointer(*stream))}};
  return {device.lease_queue()};
}

void bind_queues(nb::module_& module) {
  nb::class_<Foreign>(module, "Foreign")
      .def(
          "__init__",
          [](Foreign* self, uintptr_t handle, bool retain, nb::object owner) {
            new (self) Foreign{pointer(handle), retain, share(std::move(owner))};
          },
          "handle"_a, "retain"_a, "owner"_a.none());
  nb::class_<Event>(module, "Event")
      .def_static("adopt", [](const std::string& device,
                              const Foreign& event) { return adopt_event(open_device(device), event); })
      .def_prop_ro("handle", [](const Event& event) { return number(handle_of(event)); })
      .def("wait", &Event::wait, Released())
      .def("done", &Event::done);
  nb::class_<QueueRef>(module, "Queue")
      .def_static("make", make_queue, "device"_a, "held"_a.none(), "stream"_a.none(), Released())
      .def_static("adopt", [](const std::string& device,
                              const Foreign& queue) { return QueueRef{adopt_queue(open_device(device), queue)}; })
      .def_prop_ro("device", [](const QueueRef& queue) { return queue->device().info().id; })
      .def_prop_ro("handle", [](const QueueRef& queue) { return number(queue->handle()); })
      .def(
          "synchronize", [](const QueueRef& queue) { queue->synchronize(); }, Released())
      .def("mark", [](const QueueRef& queue) { return queue->mark(); })
      .def("wait_for", [](const QueueRef& queue, const Event& event) { wait_in_queue(*queue, event); })
      .def(
          "empty",
          [](const QueueRef& queue, std::string_view dtype, const Shape& shape, bool zero) {
            return zero ? queue->zeros(parse_dtype(dtype), shape) : queue->empty(parse_dtype(dtype), shape);
          },
          Released())
      .def(
          "copy", [](const QueueRef& queue, const Array& from, const Array& to) { queue->copy(from, to); }, Released());
}

const Bindings kInteropBindings([](nb::module_& module) {
  bind_queues(module);
  module.def("device_of", [](const Array& array) { return array.on_host() ? "cpu" : array.device()->info().id; });
  module.def(
      "device_handles",
      [](const std::string& name) {
        const DeviceHandles handles = handles_of(kernel_device(name));
        return std::tuple{number(handles.platform), number(handles.device), number(handles.context)};
      },
      Released());
  module.def(
      "adopt_device",
      [](uintptr_t platform, uintptr_t device, uintptr_t context, bool retain) {
        return adopt_device({pointer(platform), pointer(device), pointer(context)}, retain).info().id;
      },
      Released());
  module.def("adopt_buffer",
             [](const std::string& device, const Foreign& buffer, std::string_view dtype, const Shape& shape) {
               return adopt_buffer(open_device(device), buffer, parse_dtype(dtype), shape);
             });
});

}  // namespace
}  // namespace voxelmill::python
