// Pipelines, and stages that stay open so that regions can be asked for.
#include "voxelmill/jobs/pipeline.hpp"

#include "bindings.hpp"
#include "lazy.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill::python {
namespace {

template <class Options>
void update(Options& options, const nb::dict& keywords) {
  OptionList list;
  options.describe(list);
  set_options(list, keywords);
}

void add_step(Pipeline& pipeline, std::string_view name, const nb::dict& keywords) {
  Pipeline::Settings settings;
  for (const auto& [key, value] : keywords) settings.emplace_back(nb::cast<std::string>(key), value_from(value));
  pipeline.then(name, std::move(settings));
}

Image read_region(Lazy& lazy, const Shape& start, const Shape& size, const Call& call) {
  Image image;
  call.run([&](const Execution& execution) { image = lazy.read({start, size}, execution); });
  return image;
}

Image read_whole(Lazy& lazy, const Call& call) {
  Image image;
  call.run([&](const Execution& execution) {
    image = evaluate(lazy.stage, execution);
    lazy.context.finish();
  });
  return image;
}

void write_whole(Lazy& lazy, const nb::bytes& path, const Call& call) {
  const std::string name = path_from(path);
  call.run([&](const Execution& execution) {
    write(name, lazy.stage, lazy.writing, execution);
    lazy.context.finish();
  });
}

const Bindings kBindings([](nb::module_& module) {
  nb::class_<Lazy>(module, "Lazy")
      .def_prop_ro("shape", [](const Lazy& lazy) { return lazy.stage->layout().shape; })
      .def_prop_ro("dtype", [](const Lazy& lazy) { return name_of(lazy.stage->layout().dtype); })
      .def_prop_ro("axes", [](const Lazy& lazy) { return lazy.stage->layout().axes; })
      .def_prop_ro("voxel_size_um", [](const Lazy& lazy) { return lazy.stage->layout().voxel_size_um; })
      .def_prop_ro("reports", [](const Lazy& lazy) { return lazy.context.reports; })
      .def("region", read_region, "start"_a, "size"_a, "call"_a)
      .def("whole", read_whole, "call"_a)
      .def("write", write_whole, "path"_a, "call"_a);
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<>())
      .def_static("parse",
                  [](std::string_view text, const nb::bytes& path) { return Pipeline::parse(text, path_from(path)); })
      .def_prop_ro("files", &Pipeline::files)
      .def("then", add_step, "name"_a, "options"_a)
      .def("set_reading", [](Pipeline& pipeline, const nb::dict& options) { update(pipeline.reading, options); })
      .def("set_writing", [](Pipeline& pipeline, const nb::dict& options) { update(pipeline.writing, options); })
      .def("on_file", [](const Pipeline& pipeline, const nb::bytes& path,
                         const Call& call) { return lazy_of(pipeline, nullptr, path_from(path), call); })
      .def("on_image", [](const Pipeline& pipeline, const Image& image, const Call& call) {
        return lazy_of(pipeline, stage_of(image), "", call);
      });
});

}  // namespace

std::unique_ptr<Lazy> lazy_of(const Pipeline& pipeline, StagePtr input, std::string path, const Call& call) {
  auto lazy = std::make_unique<Lazy>(call.execution);
  lazy->context.input_path = std::move(path);
  lazy->context.overwrite = pipeline.writing.overwrite;
  lazy->writing = pipeline.write_options();
  call.run([&](const Execution&) { lazy->stage = pipeline.build(std::move(input), lazy->context); });
  return lazy;
}

Image Lazy::read(const Box& box, Execution running) {
  {
    // Regions are asked for from many threads, but a stage is prepared on one, and for one device.
    const std::lock_guard lock(mutex_);
    if (device_.empty()) device_ = prepared_queue(*stage, running).device().info().id;
  }
  running.device = device_;
  return evaluate(region(stage, box), running);
}

}  // namespace voxelmill::python
