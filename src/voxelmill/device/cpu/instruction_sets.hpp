#pragma once

#include <string>
#include <vector>

namespace voxelmill {

/// The instruction sets that both this build and this processor have, the best first. The best is used by default.
std::vector<std::string> instruction_sets();
/// Makes every vector loop use one of them, so that each can be tested. Not safe while other threads compute.
void use_instruction_set(const std::string& name);

}  // namespace voxelmill
