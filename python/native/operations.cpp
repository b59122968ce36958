// The catalog: what it holds, and running one of its operations on an image in memory.
#include "bindings.hpp"
#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::python {
namespace {

using Reports = std::map<std::string, std::string>;

std::pair<Image, Reports> apply(std::string_view name, const Image& image, const nb::dict& keywords, const Call& call) {
  const std::unique_ptr<Operation> operation = find_operation(name).make();
  set_options(operation->options(), keywords);
  std::pair<Image, Reports> result;
  call.run([&](const Execution& execution) {
    Context context{.execution = execution};
    const StagePtr stage = operation->build(stage_of(image), context);
    result.first = evaluate(stage, execution);
    context.finish();
    result.second = std::move(context.reports);
  });
  return result;
}

nb::dict describe(const Option& option) {
  constexpr std::array kKinds{"flag", "integer", "number", "text", "numbers", "image"};
  nb::dict facts;
  facts["name"] = option.name;
  facts["help"] = option.help;
  facts["kind"] = kKinds[static_cast<size_t>(option.kind)];
  facts["allowed"] = option.allowed();
  facts["choices"] = option.choices;
  facts["may_be_none"] = option.may_be_none;
  facts["required"] = option.is_required;
  facts["default"] = std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else {
          return nb::cast(value);
        }
      },
      option.get());
  return facts;
}

nb::list describe_catalog() {
  nb::list entries;
  for (const CatalogEntry& entry : catalog()) {
    const std::unique_ptr<Operation> operation = entry.make();
    nb::list options;
    for (const Option& option : operation->options().all()) options.append(describe(option));
    nb::dict facts;
    facts["name"] = entry.name;
    facts["group"] = entry.group;
    facts["summary"] = entry.summary;
    facts["generate_python"] = entry.generate_python;
    facts["options"] = options;
    entries.append(facts);
  }
  return entries;
}

const Bindings kBindings([](nb::module_& module) {
  module.def("apply", apply, "name"_a, "image"_a, "options"_a, "call"_a);
  module.def("catalog", describe_catalog);
});

}  // namespace
}  // namespace voxelmill::python
