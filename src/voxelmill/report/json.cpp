#include "voxelmill/report/json.hpp"

#include <nlohmann/json.hpp>

#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

using Json = nlohmann::ordered_json;

/// File names need not be UTF-8, so stray bytes are replaced.
std::string dumped(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json json_of(const Fact& fact) {
  return std::visit([](const auto& value) { return Json(value); }, fact);
}

std::string table_text(const Table& table, bool spread) {
  std::vector<std::string> rows;
  for (const std::vector<Fact>& cells : table.rows) {
    Json row = Json::object();
    for (size_t column = 0; column < cells.size(); ++column) row[table.columns[column]] = json_of(cells[column]);
    rows.push_back(dumped(row));
  }
  return spread ? "[\n    " + join(rows, ",\n    ") + "\n  ]" : "[" + join(rows, ",") + "]";
}

}  // namespace

std::string to_json(const Fact& fact) { return dumped(json_of(fact)); }

std::string to_json(const Report& report, bool spread) {
  std::vector<std::string> members;
  const auto add = [&](const std::string& name, const std::string& text) {
    members.push_back(dumped(name) + ": " + text);
  };
  for (const auto& [name, value] : report.values) add(name, to_json(value));
  for (const auto& [name, table] : report.tables) add(name, table_text(table, spread));
  for (const auto& [name, section] : report.sections) add(name, to_json(section));
  if (!report.warnings.empty()) add("warnings", dumped(report.warnings));
  return spread ? "{\n  " + join(members, ",\n  ") + "\n}\n" : "{" + join(members, ", ") + "}";
}

}  // namespace voxelmill
