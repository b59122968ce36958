#pragma once
// The numbers in the names of a folder's frames.

#include <cstdint>
#include <string>
#include <vector>

namespace voxelmill {

/// If the sorted names are counted by one of their numbers in mostly even steps, but skip some, warns and gives each
/// name's count of steps from the first. Otherwise gives none.
std::vector<int64_t> numbers_with_gaps(const std::vector<std::string>& paths);

}  // namespace voxelmill
