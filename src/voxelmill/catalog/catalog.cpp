#include "voxelmill/catalog/catalog.hpp"

#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> entries = [] {
    std::vector<CatalogEntry> all;
    for (const auto subject : {
             align_entries,
             stitch_entries,
             filter_entries,
             file_entries,
             tomo_entries,
             lightsheet_entries,
         }) {
      for (CatalogEntry& entry : subject()) all.push_back(std::move(entry));
    }
    return all;
  }();
  return entries;
}

const CatalogEntry& find_operation(std::string_view name) {
  for (const CatalogEntry& entry : catalog()) {
    if (entry.name == name) return entry;
  }
  std::vector<std::string> names;
  for (const CatalogEntry& entry : catalog()) names.push_back(entry.name);
  fail(ErrorCode::kArgument, "there is no operation '{}'; the nearest is '{}'", name, nearest_name(name, names));
}

}  // namespace voxelmill
