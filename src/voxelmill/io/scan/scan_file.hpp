#pragma once

#include "voxelmill/io/hdf5/hdf5.hpp"

namespace voxelmill {

/// The stack that `name` stands for, as Hdf5File::stored. If it is the frames of a Data Exchange or NXtomo scan, it
/// comes with the scan's flats, darks, angles and detector.
Stored open_with_scan(const Hdf5File& file, const std::string& name, bool salvage);

}  // namespace voxelmill
