// What voxelmill.dask needs: a pipeline on a part of its input, and a Zarr store that many processes write.
#include <algorithm>
#include <filesystem>

#include "lazy.hpp"
#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/zarr/zarr.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/iterative/cgls.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/iterative/tv.hpp"
#include "voxelmill/tomo/project/project.hpp"

namespace voxelmill::python {
namespace {

namespace fs = std::filesystem;
using Place = std::pair<Shape, Shape>;

/// A large image of which one box is at hand. It also notes which boxes are priced, to tell what a region needs.
class Part : public Source {
 public:
  Part(const Image& held, Shape start, Shape shape)
      : Source({held.data.dtype(), std::move(shape), held.axes, held.voxel_size_um}),
        box_{std::move(start), held.data.shape()},
        data_(held.data) {}

  void read(const Box& box, const Array& into) const override {
    for (int axis = 0; axis < box.ndim(); ++axis) {
      require(
          box.start[axis] >= box_.start[axis] && box.end(axis) <= box_.end(axis),
          "this operation measures the whole image first; give what it would estimate as an option, or use one chunk");
    }
    copy_on_host(data_.view(box.within(box_)), into);
  }

  Cost cost(const Box& box) const override {
    if (priced != nullptr && box.count() > 0) priced->push_back(box);
    return Source::cost(box);
  }

  std::vector<Box>* priced = nullptr;

 private:
  Box box_;
  Array data_;
};

/// The smallest box of the input that holds all that a region needs.
Place needed(const Lazy& lazy, const Shape& start, const Shape& size) {
  auto& part = const_cast<Part&>(dynamic_cast<const Part&>(lazy.stage->origin()));
  std::vector<Box> boxes;
  part.priced = &boxes;
  lazy.stage->cost({start, size});
  part.priced = nullptr;
  Box all = boxes.empty() ? Box::whole(Shape(part.layout().ndim(), 1)) : boxes[0];
  for (const Box& box : boxes) {
    for (int axis = 0; axis < box.ndim(); ++axis) {
      all.set_range(axis, std::min(all.start[axis], box.start[axis]), std::max(all.end(axis), box.end(axis)),
                    INT64_MAX);
    }
  }
  return {all.start, all.size};
}

template <class Options>
void bind_step(nb::module_& module, const char* name,
               StagePtr (*function)(const StagePtr&, const Geometry&, const Options&)) {
  module.def(fmt::format("then_{}", name).c_str(),
             [=](Pipeline& pipeline, const Geometry& geometry, const nb::dict& keywords) {
               pipeline.then(name, [=, options = options_from<Options>(keywords)](const StagePtr& input) {
                 return function(input, geometry, options);
               });
             });
}

/// Each chunk appears only when it is whole, so the chunks that exist are the work that is done.
class SharedStore : public Sink {
 public:
  SharedStore(Lazy& lazy, const nb::bytes& folder)
      : lazy_(lazy),
        folder_(path_from(folder)),
        writer_(folder_, lazy.stage->layout(), lazy.writing, [this](const std::string& name, std::string_view content) {
          std::error_code ignored;
          fs::create_directories((folder_ / name).parent_path(), ignored);
          PendingFile file(folder_ / name, true);
          file.write(0, content);
          file.commit();
        }) {}

  Shape granule() const override { return writer_.chunk(); }
  void write(const Box& box, const Array& tile) override { writer_.write(box, tile); }
  void commit() override { writer_.finish(); }
  void report() { lazy_.context.finish(); }

  /// The tiles that are not finished, and how many there are in all.
  std::pair<std::vector<Place>, int64_t> unfinished(const Execution& execution) const {
    const Layout& layout = lazy_.stage->layout();
    if (layout.bytes() == 0) return {};
    const TileGrid tiles(layout.shape, plan_pump(*lazy_.stage, this, execution).tile);
    std::vector<Place> places;
    for (int64_t index = 0; index < tiles.count(); ++index) {
      const std::vector<std::string> names = writer_.files_of(tiles[index]);
      if (std::all_of(names.begin(), names.end(), [&](const std::string& name) { return fs::exists(folder_ / name); }))
        continue;
      places.emplace_back(tiles[index].start, tiles[index].size);
    }
    return {places, tiles.count()};
  }

  void compute(const Box& box, const Execution& execution) { write(box, lazy_.read(box, execution).data); }

 private:
  Lazy& lazy_;
  fs::path folder_;
  ZarrWriter writer_;
};

const Bindings kBindings([](nb::module_& module) {
  module.def("on_part",
             [](const Pipeline& pipeline, const Image& held, const Shape& start, const Shape& shape, const Call& call) {
               return lazy_of(pipeline, std::make_shared<Part>(held, start, shape), "", call);
             });
  module.def("needed", needed);
  bind_step<ProjectOptions>(module, "project", project);
  bind_step<GridOptions>(module, "backproject", backproject);
  bind_step<FbpOptions>(module, "fbp", fbp);
  bind_step<FbpOptions>(module, "gridrec", gridrec);
  bind_step<SartOptions>(module, "sart", sart);
  bind_step<SirtOptions>(module, "sirt", sirt);
  bind_step<CglsOptions>(module, "cgls", cgls);
  bind_step<TvOptions>(module, "tv", tv);

  nb::class_<SharedStore>(module, "SharedStore")
      .def(nb::init<Lazy&, const nb::bytes&>(), nb::keep_alive<1, 2>())
      .def("unfinished", [](const SharedStore& store, const Call& call) { return store.unfinished(call.execution); })
      .def("compute",
           [](SharedStore& store, const Shape& start, const Shape& size, const Call& call) {
             call.run([&](const Execution& execution) { store.compute({start, size}, execution); });
           })
      .def("report", [](SharedStore& store, const Call& call) { call.run([&](const Execution&) { store.report(); }); })
      .def("finish", [](SharedStore& store, const Call& call) { call.run([&](const Execution&) { store.commit(); }); });
  nb::class_<PendingFolder>(module, "ZarrTarget")
      .def("__init__", [](PendingFolder* self, const nb::bytes& path,
                          bool overwrite) { new (self) PendingFolder(path_from(path), overwrite, zarr_stranger); })
      .def("commit_from",
           [](const PendingFolder& target, const nb::bytes& folder) { target.commit_from(path_from(folder)); });
});

}  // namespace
}  // namespace voxelmill::python
