#pragma once

#include "voxelmill/io/hdf5/hdf5.hpp"

namespace voxelmill {

/// The dataset that `name` stands for (see Hdf5File::open), or the several that a detector has numbered.
/// Throws, listing the choices, if there is no such name or the stack is in doubt.
std::vector<std::string> find_stack(const Hdf5File& file, const std::string& name);

/// Any dataset of a file apart from those named, or "".
std::string dataset_beside(const Hdf5File& file, const std::vector<std::string>& names);

}  // namespace voxelmill
