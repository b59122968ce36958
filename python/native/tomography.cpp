// Geometries, projectors and reconstructions.
#include "bindings.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/iterative/cgls.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/iterative/tv.hpp"
#include "voxelmill/tomo/project/project.hpp"

namespace voxelmill::python {
namespace {

struct Tape {
  std::shared_ptr<const SartTape> saved;
};

template <class Options>
Options options_with(const nb::dict& keywords, const nb::handle& callback) {
  auto options = options_from<Options>(keywords);
  if constexpr (requires { options.iteration; }) {
    if (callback.is_none()) return options;
    options.iteration.callback = [callback](int iteration, double residual) {
      const nb::gil_scoped_acquire gil;
      return static_cast<bool>(nb::bool_(callback(iteration, residual)));
    };
  }
  return options;
}

template <class Options, class Result = Image>
void bind(nb::module_& module, const char* name,
          Result (*function)(const Image&, const Geometry&, const Options&, const Execution&)) {
  const auto run = [function](const Image& image, const Geometry& geometry, const nb::dict& keywords,
                              const nb::handle& callback, const Call& call) {
    const auto options = options_with<Options>(keywords, callback);
    Result result;
    call.run([&](const Execution& execution) { result = function(image, geometry, options, execution); });
    if constexpr (std::is_same_v<Result, TapedSart>) {
      return std::pair(result.image, Tape{result.tape});
    } else {
      return result;
    }
  };
  module.def(name, run, "image"_a, "geometry"_a, "options"_a, "callback"_a.none(), "call"_a);
}

const Bindings kBindings([](nb::module_& module) {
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
  bind<ProjectOptions>(module, "project", project);
  bind<GridOptions>(module, "backproject", backproject);
  bind<FbpOptions>(module, "fbp", fbp);
  bind<FbpOptions>(module, "fbp_backward", fbp_backward);
  bind<FbpOptions>(module, "gridrec", gridrec);
  bind<SartOptions>(module, "sart", sart);
  bind<SartOptions, TapedSart>(module, "taped_sart", taped_sart);
  bind<SirtOptions>(module, "sirt", sirt);
  bind<CglsOptions>(module, "cgls", cgls);
  bind<TvOptions>(module, "tv", tv);
});

}  // namespace
}  // namespace voxelmill::python
