#pragma once
// For source files only.

#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/text/json.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill {

/// A metadata file of a Zarr folder, or null if there is none.
inline nlohmann::json zarr_metadata(const std::string& folder, const char* name) {
  const std::string path = std::filesystem::path(folder) / name;
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  nlohmann::json json = parse_json(read_text(path));
  if (json.is_object()) return json;
  fail(ErrorCode::kFormat, "{} is truncated or damaged: it is not a JSON object of at most {} levels", path,
       kDeepestNesting);
}

inline nlohmann::json zarr_attributes(const std::string& folder) {
  const nlohmann::json node = zarr_metadata(folder, "zarr.json");
  return node.is_null() ? zarr_metadata(folder, ".zattrs") : member(node, "attributes");
}

}  // namespace voxelmill
