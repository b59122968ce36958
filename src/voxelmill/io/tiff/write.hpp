#pragma once

#include "voxelmill/io/io.hpp"

namespace voxelmill {

/// OME-TIFF if the name holds ".ome.", and BigTIFF if it may pass 4 GB. Uncompressed pixels lie in one stretch.
std::unique_ptr<Sink> create_tiff(const std::string& path, const Layout& layout, const WriteOptions& options);

}  // namespace voxelmill
