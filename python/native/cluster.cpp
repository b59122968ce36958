// What voxelmill.dask needs: a pipeline on a part of its input, and a Zarr store that many processes write.
#include "lazy.hpp"
#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/jobs/shared_store.hpp"

namespace voxelmill::python {
namespace {

using Place = std::pair<Shape, Shape>;

/// A large image of which one box is at hand. A step that measures it gets other boxes from a Python function.
class Part : public Source {
 public:
  Part(const Image& held, Shape start, Shape shape, nb::object elsewhere)
      : Source({held.data.dtype(), std::move(shape), held}),
        box_{std::move(start), held.data.shape()},
        data_(held.data),
        elsewhere_(share(std::move(elsewhere))) {}

  void read(const Box& box, const Array& into) const override {
    if (box.joined(box_) == box_) return copy_on_host(data_.view(box.within(box_)), into);
    const nb::gil_scoped_acquire python;
    const nb::object found = nb::handle(static_cast<PyObject*>(elsewhere_.get()))(box.start, box.size);
    require(
        !found.is_none(),
        "this operation measures the whole image first; give what it would estimate as an option, or use one chunk");
    copy_on_host(nb::cast<Image>(found).data, into);
  }

 private:
  Box box_;
  Array data_;
  std::shared_ptr<void> elsewhere_;
};

/// The smallest box of the input that holds all that a region needs.
Place needed(const Lazy& lazy, const Shape& start, const Shape& size) {
  const Stage& part = lazy.stage()->origin();
  const Box box = needed_of(part, *lazy.stage(), {start, size});
  if (box.count() == 0) return {Shape(part.layout().ndim(), 0), Shape(part.layout().ndim(), 1)};
  return {box.start, box.size};
}

/// Each box of the input that a region reads, apart.
std::vector<Place> needed_parts(const Lazy& lazy, const Shape& start, const Shape& size) {
  std::vector<Place> places;
  for (std::vector<Need> open{{lazy.stage().get(), {start, size}}}; !open.empty();) {
    const Need need = open.back();
    open.pop_back();
    if (need.input == &lazy.stage()->origin()) places.emplace_back(need.box.start, need.box.size);
    std::ranges::copy(need.input->needs(need.box), std::back_inserter(open));
  }
  return places;
}

/// One worker's view of a run.
struct SharedRun {
  SharedRun(Lazy& built, const nb::bytes& folder)
      : lazy(built), store(lazy.stage(), path_from(folder), lazy.writing()) {}

  std::pair<std::vector<Place>, int64_t> unfinished(const Call& call) const {
    const auto [boxes, total] = store.unfinished(call.execution);
    std::vector<Place> places;
    for (const Box& box : boxes) places.emplace_back(box.start, box.size);
    return {places, total};
  }

  void compute(const Shape& start, const Shape& size, const Call& call) {
    const Box box{start, size};
    call.run([&](const Execution& execution) { store.write(box, lazy.read(box, execution).data); });
  }

  Lazy& lazy;
  SharedStore store;
};

const Bindings kClusterBindings([](nb::module_& module) {
  module.def("on_part", [](const Pipeline& pipeline, const Image& held, const Shape& start, const Shape& shape,
                           nb::object elsewhere, const Call& call) {
    return std::make_unique<Lazy>(pipeline, std::make_shared<Part>(held, start, shape, std::move(elsewhere)), "", call);
  });
  module.def("needed", needed);
  module.def("needed_parts", needed_parts);
  nb::class_<SharedRun>(module, "SharedRun")
      .def(nb::init<Lazy&, const nb::bytes&>(), nb::keep_alive<1, 2>())
      .def("unfinished", &SharedRun::unfinished)
      .def("compute", &SharedRun::compute)
      .def("check_output",
           [](SharedRun& run, const nb::bytes& path, const Call&) { run.lazy.check_output(path_from(path)); })
      .def("report",
           [](SharedRun& run, bool side_files, const Call& call) {
             call.run([&](const Execution&) { side_files ? run.lazy.conclude() : run.lazy.judge(); });
           })
      .def("finish", [](SharedRun& run, const Call& call) { call.run([&](const Execution&) { run.store.commit(); }); });
  nb::class_<PendingFolder>(module, "ZarrTarget")
      .def("__init__", [](PendingFolder* self, const nb::bytes& path,
                          bool overwrite) { new (self) PendingFolder(path_from(path), overwrite, zarr_stranger); })
      .def("commit_from",
           [](const PendingFolder& target, const nb::bytes& folder) { target.commit_from(path_from(folder)); });
});

}  // namespace
}  // namespace voxelmill::python
