#include "bindings.hpp"
#include "voxelmill/features/match.hpp"
#include "voxelmill/io/bytes/file.hpp"

namespace voxelmill::python {
namespace {

Array match_keypoints(const Array& first, const Array& second, const nb::dict& keywords, const Call& call) {
  const auto options = options_from<MatchOptions>(keywords);
  Array pairs;
  call.run([&](const Execution& execution) { pairs = match({first}, {second}, options, execution); });
  return pairs;
}

void write_text(const nb::bytes& path, std::string_view text, bool overwrite) {
  PendingFile file(path_from(path), overwrite);
  file.write(0, text);
  file.commit();
}

const Bindings kFeaturesBindings([](nb::module_& module) {
  module.def("write_text", write_text, "path"_a, "text"_a, "overwrite"_a);
  module.def("match", match_keypoints, "first"_a, "second"_a, "options"_a, "call"_a);
});

}  // namespace
}  // namespace voxelmill::python
