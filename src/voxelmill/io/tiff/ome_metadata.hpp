#pragma once
// What an OME description says of an image besides where its planes are. For the files of this folder only.

#include <pugixml.hpp>

#include "voxelmill/core/layout.hpp"

namespace voxelmill::ome {

/// The children of a name, in any namespace.
std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name);
/// The first of them, or a null node.
pugi::xml_node child(const pugi::xml_node& parent, std::string_view name);

/// Reads the voxel size, time step, channels and stage position of a Pixels element.
void read_metadata(const pugi::xml_node& pixels, const std::string& path, Layout& layout);

// The schema puts channels before a Pixels element's TiffData, and planes after it.
void write_calibration(const Layout& layout, pugi::xml_node pixels);
void write_channel(const Layout& layout, int64_t index, pugi::xml_node channel);
void write_position_and_note(const Layout& layout, pugi::xml_node pixels);

}  // namespace voxelmill::ome
