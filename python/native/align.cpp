// Alignments cross into Python as the JSON of their file format.
#include <span>

#include "bindings.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/jobs/align/itk_field.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::python {
namespace {

Alignment alignment_in(const std::string& json) { return parse_transforms(json, "the alignment"); }

Image apply_transforms(const Image& image, const std::string& json, const nb::dict& keywords, const Call& call) {
  const auto sampling = options_from<Sampling>(keywords);
  Image result;
  call.run([&](const Execution& execution) {
    result = evaluate(apply_alignment(stage_of(image), alignment_in(json), sampling), execution);
  });
  return result;
}

/// Through the first frame's transform, in place. `points` is contiguous float64 (n, 3) on the host.
void move_points(const Array& points, const std::string& json, bool inverse) {
  const Transform transform = alignment_in(json).transform(0);
  for (Point3& point : std::span(points.data<Point3>(), points.shape(0)))
    point = inverse ? transform.source_of(point) : transform(point);
}

void write_itk(const nb::bytes& name, const std::string& json, const std::vector<double>& spacing, bool overwrite) {
  const std::string path = path_from(name);
  check_itk_name(path);
  const Point3 along{spacing.at(0), spacing.at(1), spacing.at(2)};
  PendingFile file(path, overwrite);
  file.write(0, itk_field(alignment_in(json), 0, along, along));
  file.commit();
}

std::string read_as_json(const nb::bytes& path) { return to_json(read_transforms(path_from(path))); }

void write_from_json(const nb::bytes& path, const std::string& json, bool overwrite) {
  write_transforms(path_from(path), alignment_in(json), overwrite);
}

const Bindings kAlignBindings([](nb::module_& module) {
  module.def("apply_transforms", apply_transforms, "image"_a, "json"_a, "options"_a, "call"_a);
  module.def("invert_transforms", [](const std::string& json) { return to_json(inverted(alignment_in(json))); });
  module.def("move_points", move_points, "points"_a, "json"_a, "inverse"_a);
  module.def("write_itk", write_itk, "path"_a, "json"_a, "spacing"_a, "overwrite"_a);
  module.def("read_transforms", read_as_json, "path"_a);
  module.def("write_transforms", write_from_json, "path"_a, "json"_a, "overwrite"_a);
});

}  // namespace
}  // namespace voxelmill::python
