#include "voxelmill/core/report.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

template <class T>
void append(std::vector<T>& list, std::vector<T>& more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

void Report::set(const std::string& name, Fact value) {
  std::erase_if(values, [&](const auto& entry) { return entry.first == name; });
  values.emplace_back(name, std::move(value));
}

const Fact& Report::operator[](std::string_view name) const {
  for (const auto& [known, value] : values) {
    if (known == name) return value;
  }
  fail(ErrorCode::kArgument, "the report has no value '{}'", name);
}

void Report::merge(Report later) {
  for (auto& [name, value] : later.values) set(name, std::move(value));
  for (const auto& table : later.tables) {
    std::erase_if(tables, [&](const auto& known) { return known.first == table.first; });
  }
  for (const Section& section : later.sections) {
    std::erase_if(sections, [&](const Section& known) { return known.name == section.name; });
  }
  for (auto& [name, array] : later.arrays) arrays[name] = std::move(array);
  append(tables, later.tables);
  append(sections, later.sections);
  append(warnings, later.warnings);
  append(notes, later.notes);
  append(figures, later.figures);
  append(charts, later.charts);
  append(listings, later.listings);
}

}  // namespace voxelmill
