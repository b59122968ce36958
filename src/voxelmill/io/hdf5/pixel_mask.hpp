#pragma once

#include "voxelmill/io/hdf5/hdf5.hpp"

namespace voxelmill {

/// For the counts of a NeXus detector with a pixel mask, such as an Eiger: the type's largest value is invalid, and
/// masked pixels get it. `name` is a dataset of the frames. Other images are returned as they are.
Stored with_pixel_mask(const Hdf5File& file, const std::string& name, Stored frames);

}  // namespace voxelmill
