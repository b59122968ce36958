#pragma once

#include <string>
#include <vector>

namespace voxelmill {

struct NumberTable;

/// Angles in degrees, from a list in an NPY file or from a table of text (see parse_table): its only row or column,
/// the column titled angle, theta, tilt, omega or phi, or the one beside a running index. A title that ends in "rad" or
/// "radians" converts the column.
std::vector<double> read_angles(const std::string& path);
/// The same of a table. `path` appears in errors.
std::vector<double> angles_in(const NumberTable& table, const std::string& path);

}  // namespace voxelmill
