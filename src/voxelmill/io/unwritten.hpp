#pragma once

#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// Settles what to do with `stored.unwritten`. A scan that lacks views, and any stack that lacks its last frames, was
/// cut short: that throws, unless `salvage` is set, which leaves those frames out. Any other image is sparse, and is
/// read with a warning.
Stored settle_unwritten(Stored stored, const std::string& what, bool salvage);

}  // namespace voxelmill
