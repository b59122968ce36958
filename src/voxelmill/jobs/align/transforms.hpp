#pragma once
// Alignments as files. docs/aligning.md has the two formats, which are both at version 1.

#include <string>

#include "voxelmill/align/stack/align.hpp"
#include "voxelmill/core/report.hpp"

namespace voxelmill {

/// What the JSON format holds.
Report transforms_document(const Alignment& alignment);
std::string to_json(const Alignment& alignment);
std::string to_csv(const Alignment& alignment);
/// Either format, told by content. `name` appears in errors.
Alignment parse_transforms(std::string_view text, const std::string& name);

Alignment read_transforms(const std::string& path);
/// Throws unless the path ends in .json or .csv.
void check_transforms_name(const std::string& path);
/// The text that a path's ending asks for.
std::string transforms_text(const std::string& path, const Alignment& alignment);
void write_transforms(const std::string& path, const Alignment& alignment, bool overwrite = false);

}  // namespace voxelmill
