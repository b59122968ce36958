// Pipelines, and stages that stay open so that regions can be asked for.
#include "voxelmill/jobs/pipeline.hpp"

#include "bindings.hpp"
#include "lazy.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/jobs/file_job.hpp"
#include "voxelmill/jobs/fingerprint.hpp"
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

Image read_region(Lazy& lazy, const Shape& start, const Shape& size, const Call& call) {
  Image image;
  call.run([&](const Execution& execution) { image = lazy.read({start, size}, execution); });
  return image;
}

std::pair<Image, Report> read_whole(Lazy& lazy, const Call& call) {
  std::pair<Image, Report> result;
  call.run([&](const Execution& execution) {
    result.first = evaluate(lazy.stage(), execution);
    result.second = lazy.conclude();
  });
  return result;
}

Report report_only(Lazy& lazy, const Call& call) {
  Report report;
  call.run([&](const Execution&) { report = lazy.conclude(); });
  return report;
}

Report write_whole(Lazy& lazy, const nb::bytes& path, const Call& call) {
  const std::string name = path_from(path);
  Report report;
  call.run([&](const Execution& execution) { report = lazy.write(name, execution); });
  return report;
}

std::string state_of_work(const Pipeline& pipeline, const nb::bytes& input, const Call& call) {
  const std::string path = path_from(input);
  std::string state;
  call.run([&](const Execution&) { state = Fingerprint::of(pipeline, path, path).work; });
  return state;
}

const Bindings kPipelineBindings([](nb::module_& module) {
  nb::class_<Lazy>(module, "Lazy")
      .def_prop_ro("shape", [](const Lazy& lazy) { return lazy.stage()->layout().shape; })
      .def_prop_ro("dtype", [](const Lazy& lazy) { return name_of(lazy.stage()->layout().dtype); })
      .def_prop_ro("metadata", [](const Lazy& lazy) -> Metadata { return lazy.stage()->layout(); })
      .def_prop_ro("state", [](const Lazy& lazy) { return state_of_sources(*lazy.stage()); })
      .def("region", read_region, "start"_a, "size"_a, "call"_a)
      .def("whole", read_whole, "call"_a)
      .def("report", report_only, "call"_a)
      .def("write", write_whole, "path"_a, "call"_a);
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<>())
      .def_static("parse",
                  [](std::string_view text, const nb::bytes& path) { return Pipeline::parse(text, path_from(path)); })
      .def("state", state_of_work, "input"_a, "call"_a)
      .def("then", [](Pipeline& pipeline, std::string_view name,
                      const nb::dict& options) { pipeline.then(name, settings_from(options)); })
      .def("set_reading", [](Pipeline& pipeline, const nb::dict& options) { update(pipeline.reading, options); })
      .def("set_writing", [](Pipeline& pipeline, const nb::dict& options) { update(pipeline.writing, options); })
      .def("set_report", [](Pipeline& pipeline, const nb::bytes& path) { pipeline.report = path_from(path); })
      .def("on_file", [](const Pipeline& pipeline, const nb::bytes& path,
                         const Call& call) { return std::make_unique<Lazy>(pipeline, nullptr, path_from(path), call); })
      .def("on_image", [](const Pipeline& pipeline, const Image& image, const Call& call) {
        return std::make_unique<Lazy>(pipeline, stage_of(image), "", call);
      });
});

}  // namespace

Lazy::Lazy(const Pipeline& pipeline, StagePtr input, std::string path, const Call& call)
    : execution_(call.execution),
      context_{.execution = execution_, .input_path = std::move(path), .overwrite = pipeline.writing.overwrite},
      writing_(pipeline.write_options()) {
  context_.ask_for_page(pipeline.page_request());
  call.run([&](const Execution&) {
    outcome_ = pipeline.build(std::move(input), context_);
    context_.earlier_warnings = Job::current()->warnings();
  });
}

Report Lazy::write(const std::string& path, const Execution& running) {
  return write_outcome(path, outcome_, context_, writing_, running);
}

Image Lazy::read(const Box& box, Execution running) {
  {
    // Regions are asked for from many threads, but a stage is prepared on one, and for one device.
    const std::lock_guard lock(mutex_);
    if (device_.empty()) device_ = prepared_queue(*stage(), running).device().info().id;
  }
  running.device = device_;
  return evaluate(region(stage(), box), running);
}

}  // namespace voxelmill::python
