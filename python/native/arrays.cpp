// Arrays into and out of Python, without copies.
#include <dlpack/dlpack.h>

#include "interop.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::python {
namespace {

Device* cuda_device(int index) { return index < 0 ? nullptr : &open_device("cuda:" + std::to_string(index)); }

int cuda_index(const Array& array) {
  require(array.on_host() || !array.memory().opaque, "an OpenCL array has no address that Python can use");
  return array.on_host() ? -1 : array.device()->info().index;
}

Array borrow(uintptr_t address, std::string_view dtype, Shape shape, Shape strides, int device, nb::object owner) {
  Memory memory{
      .handle = reinterpret_cast<void*>(address), .device = cuda_device(device), .owner = share(std::move(owner))};
  return {std::move(memory), parse_dtype(dtype), std::move(shape), std::move(strides)};
}

DLDataType dlpack_type(DType type) {
  const char kind = name_of(type).front();
  const DLDataTypeCode code = kind == 'u' ? kDLUInt : kind == 'i' ? kDLInt : kind == 'f' ? kDLFloat : kDLComplex;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(type)), 1};
}

nb::object to_dlpack(const Array& array) {
  struct Exported {
    Array array;
    Shape shape, strides;
    DLManagedTensor tensor{};
  };
  const int device = cuda_index(array);
  auto* exported = new Exported{array, array.shape(), array.strides()};
  for (int64_t& stride : exported->strides) stride /= size_of(array.dtype());
  exported->tensor.dl_tensor = {array.data(),
                                {device < 0 ? kDLCPU : kDLCUDA, std::max(device, 0)},
                                array.ndim(),
                                dlpack_type(array.dtype()),
                                exported->shape.data(),
                                exported->strides.data(),
                                0};
  exported->tensor.manager_ctx = exported;
  exported->tensor.deleter = [](DLManagedTensor* tensor) { delete static_cast<Exported*>(tensor->manager_ctx); };
  // A consumer renames the capsule, and then frees the tensor itself.
  return nb::steal(PyCapsule_New(&exported->tensor, "dltensor", [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
    auto* tensor = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    tensor->deleter(tensor);
  }));
}

nb::dict array_interface(const Array& array) {
  if (!array.on_host()) throw nb::attribute_error("the array is not on the host");
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = nb::tuple(nb::cast(array.shape()));
  interface["strides"] = nb::tuple(nb::cast(array.strides()));
  interface["typestr"] = fmt::format("<{}{}", name_of(array.dtype()).front(), size_of(array.dtype()));
  interface["data"] = nb::make_tuple(reinterpret_cast<uintptr_t>(array.data()), false);
  return interface;
}

std::map<std::string, Image> references_of(const Metadata& metadata) {
  std::map<std::string, Image> found;
  if (!metadata.scan) return found;
  const nb::gil_scoped_release released;
  if (metadata.scan->flats) found["flats"] = evaluate(metadata.scan->flats, {.device = "cpu"});
  if (metadata.scan->darks) found["darks"] = evaluate(metadata.scan->darks, {.device = "cpu"});
  return found;
}

void describe_image(Image& image, std::string_view json, const std::optional<Array>& flats,
                    const std::optional<Array>& darks) {
  apply_metadata_json(json, image);
  if (!image.scan) return;
  if (flats) image.scan->flats = stage_of(Image(*flats, image.axes, image.voxel_size_um));
  if (darks) image.scan->darks = stage_of(Image(*darks, image.axes, image.voxel_size_um));
}

}  // namespace

std::shared_ptr<void> share(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def_prop_ro("shape", [](const Array& array) { return array.shape(); })
      .def_prop_ro("strides", &Array::strides)
      .def_prop_ro("dtype", [](const Array& array) { return name_of(array.dtype()); })
      .def_prop_ro("nbytes", &Array::bytes)
      .def_prop_ro("address", [](const Array& array) { return reinterpret_cast<uintptr_t>(array.data()); })
      .def_prop_ro("cuda_index", cuda_index, "The card that holds the array, or -1 for the host.")
      .def_prop_ro("__array_interface__", array_interface,
                   nb::sig("def __array_interface__(self) -> dict[str, object]"))
      .def("to_dlpack", to_dlpack);
  module.def("borrow", borrow, "address"_a, "dtype"_a, "shape"_a, "strides"_a, "cuda_index"_a, "owner"_a);

  nb::class_<Metadata>(module, "Metadata")
      .def_ro("axes", &Metadata::axes)
      .def_ro("voxel_size_um", &Metadata::voxel_size_um)
      .def_prop_ro("json", metadata_json)
      .def_prop_ro("references", references_of, "A scan's flats and darks, which are read or computed now.");
  nb::class_<Image, Metadata>(module, "Image")
      .def(nb::init<Array, std::string, VoxelSize>(), "data"_a, "axes"_a, "voxel_size_um"_a)
      .def_static("color", &Image::color, "data"_a)
      .def_prop_ro("data", [](const Image& image) { return image.data; })
      .def("describe", describe_image, "json"_a, "flats"_a.none(), "darks"_a.none());
}

}  // namespace voxelmill::python
