#include "bindings.hpp"
#include "voxelmill/core/error.hpp"
#include "voxelmill/core/version.hpp"

namespace voxelmill::python {
namespace {

std::vector<void (*)(nb::module_&)>& all_bindings() {
  static std::vector<void (*)(nb::module_&)> functions;
  return functions;
}

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("voxelmill._errors").attr("BY_CODE")[static_cast<int>(error.code())];
    PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
  }
}

}  // namespace

Bindings::Bindings(void (*bind)(nb::module_&)) { all_bindings().push_back(bind); }

std::string path_from(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw Error(ErrorCode::kArgument, "a path must not hold a zero byte");
  return text;
}

nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace voxelmill::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace voxelmill::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = voxelmill::version();
  bind_arrays(module);
  bind_call(module);
  for (const auto bind : all_bindings()) bind(module);
}
