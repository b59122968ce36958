#pragma once
// Mosaics that are kept as a file for each tile.

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/name_axes.hpp"

namespace voxelmill {

/// The tiles that a TileConfiguration.txt lists, along a first axis M, with their positions.
Stored open_tile_list(const std::string& path, const ReadOptions& options);

/// If the names have an axis M, takes each tile's position from the origin that its first file gives.
void find_tile_positions(const NameAxes& axes, const std::function<Stored(int64_t, bool salvage)>& open_part,
                         Layout& layout);

}  // namespace voxelmill
