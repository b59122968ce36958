#pragma once

#include "voxelmill/align/pair/registration.hpp"

namespace voxelmill {

/// register_frames with `volume` set.
Registration register_volumes(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                              const Execution& execution);

}  // namespace voxelmill
