#pragma once

#include <map>

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/outcome.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

/// One of the catalog's solvers by name, with the options of all of them.
struct MethodChoice {
  std::string name = "fbp";
  /// Such as {"iterations", 50}. One that is absent or none keeps the solver's default.
  std::map<std::string, Value> options;

  void describe(OptionList& list);
  bool is_iterative() const;
  /// Sets an option that is not set, if the solver takes it.
  void prefer(const std::string& option, const Value& value);
  /// Throws if an option is set that the solver does not take.
  Outcome build(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                const Execution& execution) const;
};

}  // namespace voxelmill
