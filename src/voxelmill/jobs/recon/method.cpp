#include "voxelmill/jobs/recon/method.hpp"

#include <algorithm>

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

bool has_option(const OptionList& list, const std::string& name) {
  return std::ranges::count(list.all(), name, &Option::name) > 0;
}

/// Recon makes the geometry and the grid itself, and passes on only options that a flag can give.
bool is_passed_on(const Option& option) {
  GridOptions grid;
  OptionList own;
  grid.describe(own);
  const bool is_plain = option.kind == OptionKind::kFlag || option.kind == OptionKind::kInteger ||
                        option.kind == OptionKind::kNumber || option.kind == OptionKind::kText;
  return is_plain && !has_option(own, option.name);
}

struct SolverOption {
  Option model;
  std::vector<std::string> solvers;
};

struct Solvers {
  std::vector<std::string> names;
  std::vector<SolverOption> options;  ///< Each name once.
};

const Solvers& solvers() {
  static const Solvers kAll = [] {
    Solvers all;
    for (const CatalogEntry& entry : catalog()) {
      if (entry.role != Role::kAnalytic && entry.role != Role::kIterative) continue;
      all.names.push_back(entry.name);
      const std::unique_ptr<Operation> solver = entry.make();
      for (const Option& option : solver->options().all()) {
        if (!is_passed_on(option)) continue;
        const auto same_name = [&](const SolverOption& known) { return known.model.name == option.name; };
        const auto known = std::ranges::find_if(all.options, same_name);
        (known == all.options.end() ? all.options.emplace_back(SolverOption{option}) : *known)
            .solvers.push_back(entry.name);
      }
    }
    return all;
  }();
  return kAll;
}

}  // namespace

void MethodChoice::describe(OptionList& list) {
  list.add("method", name, "How to reconstruct").one_of(solvers().names);
  for (const auto& [model, users] : solvers().options) {
    list.add_like(model, options[model.name]).help = fmt::format("{}; for {}", model.help, join(users, ", "));
  }
}

bool MethodChoice::is_iterative() const { return find_operation(name).role == Role::kIterative; }

void MethodChoice::prefer(const std::string& option, const Value& value) {
  const bool is_set = !std::holds_alternative<std::monostate>(options[option]);
  if (!is_set && has_option(find_operation(name).make()->options(), option)) options[option] = value;
}

Outcome MethodChoice::build(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                            const Execution& execution) const {
  const std::unique_ptr<Operation> solver = find_operation(name).make();
  const OptionList& taken = solver->options();
  for (const auto& [given, value] : options) {
    if (std::holds_alternative<std::monostate>(value)) continue;
    const std::string option = given == "iterations" && has_option(taken, "sweeps") ? "sweeps" : given;
    require(has_option(taken, option), "{} is set, but the method {} does not take it", given, name);
    solver->set(option, value);
  }
  GridOptions own_grid = grid;
  OptionList grid_options;
  own_grid.describe(grid_options);
  for (const Option& option : grid_options.all()) solver->set(option.name, option.get());
  solver->set("geometry", std::make_shared<const Geometry>(geometry));
  // A solver's outcome refers neither to its operation nor to its context.
  Context context{.execution = execution};
  return solver->build(sinogram, context);
}

}  // namespace voxelmill
