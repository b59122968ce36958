#pragma once
// Metadata as a JSON object with the names of Python's Image. It holds neither the axes and the voxel size, which every
// format has a place for, nor a scan's flats and darks.

#include <string>
#include <string_view>

#include "voxelmill/core/layout.hpp"

namespace voxelmill {

/// One line of ASCII, or "" if there is nothing to say.
std::string metadata_json(const Metadata& metadata);
/// Sets what the text has. Throws, naming the field, if one has the wrong form.
void apply_metadata_json(std::string_view text, Metadata& metadata);

/// What we write beside a format's own fields, so that nothing is lost that they cannot say. It tells that the flats
/// and darks are lost, unless the file `keeps_references`.
std::string metadata_note(Metadata metadata, bool keeps_references = false);
/// Call it before reading the format's own fields, which other programs may have changed since. A damaged note is
/// passed over with a warning.
void read_metadata_note(std::string_view text, const std::string& path, Metadata& metadata);

}  // namespace voxelmill
