// The catalog: what it holds, and running one of its operations on an image in memory.
#include "bindings.hpp"
#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/catalog/guides.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::python {
namespace {

/// A measurement has no image.
std::pair<std::optional<Image>, Report> apply(std::string_view name, const Image& image, const nb::dict& keywords,
                                              bool wants_report, const Call& call) {
  const CatalogEntry& entry = find_operation(name);
  const std::unique_ptr<Operation> operation = entry.make();
  const Pipeline::Settings settings = settings_from(keywords);
  std::pair<std::optional<Image>, Report> result;
  call.run([&](const Execution& execution) {
    for (const auto& [key, value] : settings) operation->set(key, value);
    Context context{.execution = execution, .wants_report = wants_report};
    const Outcome outcome = operation->build(stage_of(image), context);
    if (entry.role != Role::kMeasurement) result.first = evaluate(outcome.stage, execution);
    result.second = context.conclude(outcome);
  });
  return result;
}

nb::dict describe(const Option& option) {
  constexpr std::array kKinds{"flag",       "integer",    "number",      "text",     "numbers", "image",
                              "lazy image", "input path", "output path", "geometry", "callback"};
  nb::dict facts;
  facts["name"] = option.name;
  facts["help"] = option.help;
  facts["kind"] = kKinds.at(static_cast<size_t>(option.kind));
  facts["allowed"] = option.allowed();
  facts["choices"] = option.choices;
  facts["words"] = option.words;
  facts["may_be_none"] = option.may_be_none;
  facts["required"] = option.is_required;
  facts["positional"] = option.is_positional;
  facts["like_input"] = option.is_like_input;
  facts["default"] = std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                      std::is_same_v<T, std::vector<double>>) {
          return nb::cast(value);
        } else {
          return nb::none();
        }
      },
      option.get());
  return facts;
}

nb::list describe_catalog() {
  constexpr std::array kRoles{"image", "analytic", "iterative", "measurement"};
  nb::list entries;
  for (const CatalogEntry& entry : catalog()) {
    const std::unique_ptr<Operation> operation = entry.make();
    nb::list options;
    for (const Option& option : operation->options().all()) options.append(describe(option));
    nb::dict facts;
    facts["name"] = entry.name;
    facts["group"] = entry.group;
    facts["summary"] = entry.summary;
    facts["input"] = entry.input;
    facts["role"] = kRoles.at(static_cast<size_t>(entry.role));
    facts["options"] = options;
    facts["example"] = guide_of(entry.name).example;
    facts["main_options"] = guide_of(entry.name).main_options;
    entries.append(facts);
  }
  return entries;
}

const Bindings kOperationBindings([](nb::module_& module) {
  module.def("apply", apply, "name"_a, "image"_a, "options"_a, "wants_report"_a, "call"_a);
  module.def("catalog", describe_catalog);
});

}  // namespace
}  // namespace voxelmill::python
