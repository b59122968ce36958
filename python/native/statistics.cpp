#include "voxelmill/pixel/statistics.hpp"

#include "bindings.hpp"

namespace voxelmill::python {
namespace {

nb::tuple measure(const Image& image, const nb::dict& keywords, const Call& call) {
  const auto options = options_from<StatisticsOptions>(keywords);
  Statistics found;
  call.run([&](const Execution& execution) { found = statistics(stage_of(image), options, execution); });
  return nb::make_tuple(found.count, found.minimum, found.maximum, found.mean, found.percentiles);
}

const Bindings kBindings([](nb::module_& module) {
  module.def("statistics", measure, "image"_a, "options"_a, "call"_a);
});

}  // namespace
}  // namespace voxelmill::python
