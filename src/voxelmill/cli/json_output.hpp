#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>

#include "voxelmill/core/image.hpp"
#include "voxelmill/io/metadata_json.hpp"

namespace voxelmill::cli {

using Json = nlohmann::ordered_json;

/// Lookup tables and a scan's entry for each frame would bury the rest.
inline Metadata without_lists(Metadata metadata) {
  metadata.channel_luts.clear();
  metadata.scan.reset();
  return metadata;
}

inline Json layout_json(const std::string& path, const Layout& layout) {
  Json spacing = Json::object();
  for (const auto& [axis, size] : layout.voxel_size_um) spacing[std::string(1, axis)] = size;
  Json facts{{"path", path},
             {"shape", layout.shape},
             {"axes", layout.axes},
             {"dtype", name_of(layout.dtype)},
             {"voxel_size_um", spacing}};
  if (const std::string rest = metadata_json(without_lists(layout)); !rest.empty()) facts.update(Json::parse(rest));
  return facts;
}

/// One line on standard output. File names need not be UTF-8, so stray bytes are replaced.
inline void print_json(const Json& value) {
  std::puts(value.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

}  // namespace voxelmill::cli
