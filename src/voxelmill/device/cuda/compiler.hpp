#pragma once

#include <string>

namespace voxelmill::cuda {

/// Such as "NVRTC 13.0". Throws, with the cure, if NVRTC cannot be found or cannot compile for `arch` (such as 90).
std::string compiler_version(int arch);

/// Compiles a translation unit, or fetches it from the disk cache. Needs no GPU. The result is a cubin, or PTX for a
/// card that is newer than the compiler.
std::string compile(const std::string& name, const std::string& text, int arch);

}  // namespace voxelmill::cuda
