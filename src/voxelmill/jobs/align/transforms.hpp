#pragma once
// Alignments as files. docs/aligning.md has the two formats, which are both at version 2.

#include <string>

#include "voxelmill/align/stack/align.hpp"
#include "voxelmill/core/report.hpp"

namespace voxelmill {

bool has_fields(const Alignment& alignment);
/// What the JSON format holds; without the fields' nodes, unless `with_nodes` is set.
Report transforms_document(const Alignment& alignment, bool with_nodes = false);
std::string to_json(const Alignment& alignment);
std::string to_csv(const Alignment& alignment);
/// Either format, told by content. `name` appears in errors.
Alignment parse_transforms(std::string_view text, const std::string& name);

Alignment read_transforms(const std::string& path);
/// Throws unless the path ends in .json, or in .csv for a model without fields.
void check_transforms_name(const std::string& path, Model model = Model::kAuto);
/// The text that a path's ending asks for.
std::string transforms_text(const std::string& path, const Alignment& alignment);
void write_transforms(const std::string& path, const Alignment& alignment, bool overwrite = false);

}  // namespace voxelmill
