#pragma once
// Every operation by name. The command, recipes, Python and Dask are made from this list.

#include "voxelmill/jobs/operation.hpp"

namespace voxelmill {

enum class Role {
  kImage,        ///< Gives an image.
  kAnalytic,     ///< Gives an image, and is a method of recon.
  kIterative,    ///< The same, with iterations.
  kMeasurement,  ///< Gives only a report. As a step, it passes its input on.
};

struct CatalogEntry {
  std::string name;
  std::string group;    ///< A heading in --help and the manual.
  std::string summary;  ///< One line, without a full stop.
  std::function<std::unique_ptr<Operation>()> make;
  std::string input = "image";  ///< What Python calls the first argument.
  Role role = Role::kImage;
};

const std::vector<CatalogEntry>& catalog();
/// Throws for an unknown name, suggesting the nearest.
const CatalogEntry& find_operation(std::string_view name);

}  // namespace voxelmill
