#pragma once
// Stacks that are kept as one file a frame, or as a few files of many frames.

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// The images of a folder, or the matches of a glob, in natural order.
Stored open_folder(const std::string& path, const ReadOptions& options);

/// Whether a path ends in a slash, or has a run of ## in its last name for the frame's number.
bool names_frames(const std::string& path);
/// The folder that such a path writes.
std::string frames_folder(const std::string& path);
std::unique_ptr<Sink> create_frames(const std::string& path, const Layout& layout, const WriteOptions& options);

}  // namespace voxelmill
