#pragma once
// What the two formats of transforms share. `name` appears in errors.

#include <string>
#include <vector>

#include "voxelmill/align/stack/align.hpp"

namespace voxelmill::transforms_file {

constexpr int kVersion = 2;

[[noreturn]] void refuse(const std::string& name, const std::string& reason);
void check_version(double version, const std::string& name);
/// Throws unless every frame can be warped.
Alignment checked(Alignment alignment, const std::string& name);
/// Its 3x3 or 4x4 matrix.
std::vector<std::vector<double>> rows_of(const Registration& frame);

Alignment from_csv(std::string_view text, const std::string& name);

}  // namespace voxelmill::transforms_file
