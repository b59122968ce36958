#pragma once

#include "voxelmill/tomo/iterative/iterative.hpp"

namespace voxelmill {

/// A method of reconstruction by name, with the options of all of them. One that is not set keeps the method's default.
struct MethodChoice {
  std::string method = "fbp";
  std::string filter = "auto";
  std::optional<int> iterations, sweeps, subsets;
  std::optional<double> pad, relaxation, weight, lower, upper, tolerance;
  std::optional<bool> nonnegative;

  void describe(OptionList& list);
  bool is_iterative() const { return method != "fbp" && method != "gridrec"; }
  /// Throws if an option is set that the method does not take.
  StagePtr build(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                 const std::shared_ptr<ResidualLog>& log) const;
};

}  // namespace voxelmill
