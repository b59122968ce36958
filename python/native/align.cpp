// Alignments cross into Python as the JSON of their file format.
#include "bindings.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::python {
namespace {

Image apply_transforms(const Image& image, const std::string& json, const nb::dict& keywords, const Call& call) {
  const auto sampling = options_from<Sampling>(keywords);
  Image result;
  call.run([&](const Execution& execution) {
    result = evaluate(apply_alignment(stage_of(image), parse_transforms(json, "the alignment"), sampling), execution);
  });
  return result;
}

std::string read_as_json(const nb::bytes& path) { return to_json(read_transforms(path_from(path))); }

void write_from_json(const nb::bytes& path, const std::string& json, bool overwrite) {
  write_transforms(path_from(path), parse_transforms(json, "the alignment"), overwrite);
}

const Bindings kAlignBindings([](nb::module_& module) {
  module.def("apply_transforms", apply_transforms, "image"_a, "json"_a, "options"_a, "call"_a);
  module.def("read_transforms", read_as_json, "path"_a);
  module.def("write_transforms", write_from_json, "path"_a, "json"_a, "overwrite"_a);
});

}  // namespace
}  // namespace voxelmill::python
