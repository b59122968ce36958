#pragma once
// The numbers in file names, and the texts that label them.

#include <string>
#include <vector>

namespace voxelmill {

/// One number that every name has in the same place.
struct NameField {
  std::string before, after;   ///< The texts on either side, in lower case.
  std::vector<double> values;  ///< One for each name.
};

/// The fields of names that differ in nothing but their numbers; otherwise none. A dash is a sign where it follows
/// another separator or only some names have it, and a point between two runs of digits is a decimal one.
std::vector<NameField> fields_of_names(const std::vector<std::string>& names);

}  // namespace voxelmill
