#pragma once
// ImageJ's two private tags, which hold a hyperstack's lookup tables and the labels of its planes.

#include "voxelmill/core/layout.hpp"

namespace voxelmill {

inline constexpr uint16_t kImageJCountsTag = 50838, kImageJBlocksTag = 50839;

/// Blocks of bytes, one after the other. The first lists the kinds of the others.
struct ImageJBlocks {
  std::vector<int64_t> sizes;
  std::string bytes;
};

/// Sets the channels' colours; and their names, if every plane of a channel has the same label.
void read_imagej_blocks(const ImageJBlocks& blocks, bool big_endian, Layout& layout);
/// Little-endian. Empty if the layout has no axis C with names or colours.
ImageJBlocks imagej_blocks(const Layout& layout);

}  // namespace voxelmill
