#include "bindings.hpp"
#include "voxelmill/io/io.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill::python {
namespace {

Image read_file(const nb::bytes& path, const nb::dict& keywords, const Call& call) {
  const auto options = options_from<ReadOptions>(keywords);
  const std::string name = path_from(path);
  Image image;
  call.run([&](const Execution& execution) { image = read(name, options, execution); });
  return image;
}

void write_file(const nb::bytes& path, const Image& image, const nb::dict& keywords, const Call& call) {
  const auto options = options_from<WriteOptions>(keywords);
  const std::string name = path_from(path);
  call.run([&](const Execution& execution) { write(name, image, options, execution); });
}

const Bindings kFilesBindings([](nb::module_& module) {
  module.def("read", read_file, "path"_a, "options"_a, "call"_a);
  module.def("write", write_file, "path"_a, "image"_a, "options"_a, "call"_a);
  module.def("read_text", [](const nb::bytes& path) { return text_of(read_text(path_from(path))); });
  module.def("read_angles", [](const nb::bytes& path) { return read_angles(path_from(path)); });
});

}  // namespace
}  // namespace voxelmill::python
