#include "voxelmill/io/hdf5/search.hpp"

#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

using Names = std::vector<std::string>;

std::string member_of(const std::string& group, const std::string& name) {
  return name.starts_with('/') ? name : group + (group.ends_with('/') ? "" : "/") + name;
}

bool is_image(const Hdf5File& file, const std::string& name) { return file.shape(name).value_or(Shape()).size() >= 2; }

/// The members of a NeXus class. Broken links are passed over: facilities' files have them for idle instruments.
Names groups_of_class(const Hdf5File& file, const std::string& group, std::string_view kind) {
  Names found;
  for (const std::string& child : file.children(group)) {
    try {
      if (file.text_attribute(child, "NX_class") == kind) found.push_back(child);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return found;
}

/// Eiger's data_000001, data_000002 and so on.
Names numbered_links(const Hdf5File& file, const std::string& group) {
  Names found;
  int64_t before = 0;
  for (const std::string& child : file.children(group)) {
    const std::string name = child.substr(child.rfind('/') + 1);
    const std::optional<int64_t> number =
        name.starts_with("data_") && name.size() == 11 ? parse_count(name.substr(5)) : std::nullopt;
    if (!number) continue;
    if (!found.empty() && *number != before + 1)
      fail(ErrorCode::kFormat, "{} is incomplete: the part before {} is missing", file.path(), child);
    before = *number;
    found.push_back(child);
  }
  return found;
}

/// What a group itself declares to be its image.
Names signal_of(const Hdf5File& file, const std::string& group) {
  const std::string signal = file.text_attribute(group, "signal");
  Names numbered = numbered_links(file, group);
  const bool is_part = !numbered.empty() && signal.starts_with("data_");
  if (!signal.empty() && !is_part && is_image(file, member_of(group, signal))) return {member_of(group, signal)};
  if (!numbered.empty() || file.text_attribute(group, "NX_class") != "NXdata") return numbered;
  for (const std::string& child : file.children(group)) {
    const bool marked =
        file.text_attribute(child, "signal") == "1" || file.number_attribute(child, "signal") == std::vector{1.0};
    if (marked && is_image(file, child)) return {child};
  }
  return {};
}

Names by_default(const Hdf5File& file, std::string group) {
  for (int depth = 0; depth < kDeepestNesting; ++depth) {
    if (Names signal = signal_of(file, group); !signal.empty()) return signal;
    const std::string next = file.text_attribute(group, "default");
    if (next.empty()) break;
    group = member_of(group, next);
  }
  return {};
}

/// Every stack that a NeXus entry declares.
std::vector<Names> in_entry(const Hdf5File& file, const std::string& entry) {
  if (Names signal = by_default(file, entry); !signal.empty()) return {signal};
  const std::string projections = member_of(entry, "instrument/detector/data");
  if (file.text(member_of(entry, "definition")) == "NXtomo" && is_image(file, projections)) return {{projections}};
  Names groups = groups_of_class(file, entry, "NXdata");
  if (groups.empty()) groups.push_back(member_of(entry, "data"));
  std::vector<Names> stacks;
  for (const std::string& group : groups) {
    if (Names signal = signal_of(file, group); !signal.empty()) stacks.push_back(signal);
  }
  return stacks;
}

/// Lists numeric datasets, each once. A broken link is an error, since it may be the stack.
void collect(const Hdf5File& file, const std::string& name, int depth, std::set<std::string>& seen,
             std::vector<Choice>& choices) {
  check_cancelled();
  if (depth > kDeepestNesting) fail(ErrorCode::kFormat, "{} nests deeper than {} groups", file.path(), kDeepestNesting);
  if (!seen.insert(file.identity(name)).second) return;
  if (const std::optional<Shape> shape = file.shape(name)) choices.push_back({name, *shape});
  for (const std::string& child : file.children(name)) collect(file, child, depth + 1, seen, choices);
}

}  // namespace

std::vector<std::string> find_stack(const Hdf5File& file, const std::string& name) {
  if (file.is_dataset(name)) return {name};
  std::set<std::string> seen;
  std::vector<Choice> choices;
  if (!file.is_group(name)) {
    collect(file, "/", 0, seen, choices);
    list_choices(file.path(), choices, name);
  }
  if (Names signal = by_default(file, name); !signal.empty()) return signal;
  if (is_image(file, member_of(name, "exchange/data"))) return {member_of(name, "exchange/data")};
  Names entries = groups_of_class(file, name, "NXentry");
  if (entries.empty()) entries = {name, member_of(name, "entry")};
  std::vector<Names> stacks;
  for (const std::string& entry : entries) {
    for (const Names& stack : in_entry(file, entry)) stacks.push_back(stack);
  }
  if (stacks.size() == 1) return stacks[0];
  collect(file, name, 0, seen, choices);
  return {choices[only_image(file.path(), choices)].name};
}

std::string dataset_beside(const Hdf5File& file, const std::vector<std::string>& names) {
  std::set<std::string> seen;
  for (const std::string& name : names) seen.insert(file.identity(name));
  for (Names waiting{"/"}; !waiting.empty();) {
    std::string name = waiting.back();
    waiting.pop_back();
    if (!seen.insert(file.identity(name)).second) continue;
    if (file.is_dataset(name)) return name;
    std::ranges::copy(file.children(name), std::back_inserter(waiting));
  }
  return "";
}

}  // namespace voxelmill
