#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>

#include "interop.hpp"
#include "voxelmill/texture/opengl.hpp"

namespace voxelmill::python {
namespace {

nb::dict describe_texture(const Texture& texture) {
  const TextureFormat& format = texture.format();
  nb::dict facts;
  facts["device"] = texture.device().info().id;
  facts["shape"] = format.shape();
  facts["dtype"] = name_of(format.dtype);
  facts["color"] = format.has_channel_axis;
  facts["in_hardware"] = texture.in_hardware();
  facts["kind"] = name_of(format.kind);
  facts["order"] = name_of(format.order);
  facts["filter"] = name_of(format.filter);
  std::vector<std::string_view> addresses(format.blended_axes());
  for (size_t axis = 0; axis < addresses.size(); ++axis) addresses[axis] = name_of(format.address[axis]);
  facts["address"] = addresses;
  facts["normalized_coordinates"] = format.normalized_coordinates;
  facts["normalized_values"] = format.normalized_values;
  facts["writable"] = format.writable;
  return facts;
}

auto support(const QueueRef& queue, const TextureOptions& options) {
  std::vector<std::tuple<std::string_view, std::string_view, bool>> formats;
  for (const TextureFormat& format : hardware_formats(queue->device(), options.kind, options.writable)) {
    formats.emplace_back(name_of(format.order), name_of(format.dtype), format.normalized_values);
  }
  return std::pair{largest_texture(queue->device(), options.kind), formats};
}

const Bindings kTexturesBindings([](nb::module_& module) {
  using Pending = std::shared_future<void>;
  nb::class_<Pending>(module, "Pending")
      .def(
          "wait", [](const Pending& pending) { pending.get(); }, Released())
      .def("done", [](const Pending& pending) {
        return pending.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      });
  nb::class_<TextureOptions>(module, "TextureOptions").def_static("of", options_from<TextureOptions>);
  nb::class_<Texture>(module, "Texture")
      .def_static(
          "of",
          [](const QueueRef& queue, const Image& data, const TextureOptions& options) {
            return Texture(*queue, data, options);
          },
          Released())
      .def_static(
          "layered",
          [](const QueueRef& queue, const std::vector<Image>& layers, const TextureOptions& options) {
            return Texture::layered(*queue, layers, options);
          },
          Released())
      .def_static(
          "zeros",
          [](const QueueRef& queue, std::string_view dtype, const Shape& shape, bool color,
             const TextureOptions& options) {
            return Texture::zeros(*queue, parse_dtype(dtype), shape, color, options);
          },
          Released())
      .def_static("adopt", [](const QueueRef& queue, const Foreign& texture,
                              const Foreign& sampler) { return Texture::adopt(queue->device(), texture, sampler); })
      .def("describe", describe_texture)
      .def("handles",
           [](const Texture& texture) {
             const TextureHandles handles = texture.handles();
             return std::tuple{handles.texture, handles.sampler, handles.surface, handles.array};
           })
      .def(
          "upload",
          [](const Texture& texture, const QueueRef& queue, const Array& data) { texture.upload(*queue, data); },
          Released())
      .def(
          "download",
          [](const Texture& texture, const QueueRef& queue, const Array& out) { texture.download(*queue, out); },
          Released())
      .def(
          "download_later",
          [](const Texture& texture, const QueueRef& queue, const Array& out) {
            return texture.download_later(*queue, out).share();
          },
          Released())
      .def("sample", [](const Texture& texture, const Array& points, const Call& call) {
        Array values;
        call.run([&](const Execution& execution) { values = texture.sample(points, execution); });
        return values;
      });
  module.def("texture_support", support, Released());
  nb::class_<OpenGlTarget>(module, "OpenGlTarget")
      .def_static("of", [](const QueueRef& queue, unsigned texture) { return OpenGlTarget(queue->device(), texture); })
      .def_prop_ro("shared", &OpenGlTarget::shared)
      .def_prop_ro("shape", &OpenGlTarget::shape)
      .def_prop_ro("dtype", [](const OpenGlTarget& target) { return name_of(target.dtype()); })
      .def(
          "write",
          [](const OpenGlTarget& target, const QueueRef& queue, const Array& pixels) { target.write(*queue, pixels); },
          Released());
});

}  // namespace
}  // namespace voxelmill::python
