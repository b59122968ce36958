// Geometries, the centre, and the backward passes of reconstructions.
#include "bindings.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"

namespace voxelmill::python {
namespace {

struct Tape {
  std::shared_ptr<const SartTape> saved;
};

Image backward_of_fbp(const Image& gradient, const Geometry& geometry, const nb::dict& keywords, const Call& call) {
  const auto options = options_from<FbpOptions>(keywords);
  Image result;
  call.run([&](const Execution& execution) { result = fbp_backward(gradient, geometry, options, execution); });
  return result;
}

std::pair<Image, Tape> sart_with_tape(const Image& sinogram, const Geometry& geometry, const nb::dict& keywords,
                                      const Call& call) {
  const auto options = options_from<SartOptions>(keywords);
  TapedSart result;
  call.run([&](const Execution& execution) { result = taped_sart(sinogram, geometry, options, execution); });
  return {result.image, Tape{result.tape}};
}

const Bindings kTomographyBindings([](nb::module_& module) {
  nb::class_<Geometry>(module, "Geometry")
      .def("__init__",
           [](Geometry* self, const nb::dict& keywords) {
             auto geometry = options_from<Geometry>(keywords);
             geometry.check();
             new (self) Geometry(std::move(geometry));
           })
      .def_prop_ro("looks_like_radians", [](const Geometry& self) { return look_like_radians(self.angles_deg); });
  nb::class_<Tape>(module, "SartTape").def("backward", [](const Tape& self, const Image& gradient, const Call& call) {
    SartGradients result;
    call.run([&](const Execution& execution) { result = sart_backward(*self.saved, gradient, execution); });
    return std::pair(result.sinogram, result.initial);
  });
  module.def("find_center", [](const Image& sinogram, const Geometry& geometry, const Call& call) {
    Center found;
    call.run([&](const Execution& execution) { found = find_center(stage_of(sinogram), geometry, execution); });
    return std::pair(found.center, found.confidence);
  });
  module.def("fbp_backward", backward_of_fbp, "gradient"_a, "geometry"_a, "options"_a, "call"_a);
  module.def("taped_sart", sart_with_tape, "sinogram"_a, "geometry"_a, "options"_a, "call"_a);
});

}  // namespace
}  // namespace voxelmill::python
