#pragma once

#include "voxelmill/align/pair/registration.hpp"

namespace voxelmill {

/// Under a field, the global motion needs no rung of more voxels than this.
constexpr int64_t kVoxelsUnderAField = 1 << 19;

/// register_frames with `volume` set.
Registration register_volumes(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                              const Execution& execution);

}  // namespace voxelmill
