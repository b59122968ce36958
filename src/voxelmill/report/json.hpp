#pragma once

#include "voxelmill/core/report.hpp"

namespace voxelmill {

/// An object with the report's values, tables (as lists of objects), sections, and "warnings" if it has any. A number
/// that is not finite is null. With `spread`, each member and each row of a table has a line of its own.
std::string to_json(const Report& report, bool spread = false);
std::string to_json(const Fact& fact);

}  // namespace voxelmill
