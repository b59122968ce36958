// Reports, as JSON and as HTML.
#include "bindings.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/report/html.hpp"
#include "voxelmill/report/json.hpp"

namespace voxelmill::python {
namespace {

std::string picture_html(const std::string& caption, const Array& pixels) {
  return to_html_fragment({.figures = {{"", {{caption, pixels}}}}});
}

const Bindings kReportBindings([](nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_prop_ro("json", [](const Report& report) { return text_of(to_json(report)); })
      .def_prop_ro("html", [](const Report& report) { return text_of(to_html_fragment(report)); })
      .def_prop_ro("summary", [](const Report& report) { return text_of(join(report.notes, "\n")); })
      .def_prop_ro("arrays", [](const Report& report) { return report.arrays; });
  module.def("picture_html", picture_html, "caption"_a, "pixels"_a, "`pixels` is a contiguous result of preview.");
});

}  // namespace
}  // namespace voxelmill::python
