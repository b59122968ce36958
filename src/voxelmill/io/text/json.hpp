#pragma once
// For source files only: headers must not expose the JSON library.

#include <nlohmann/json.hpp>

#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {

/// A discarded value if the text is not JSON or nests too deeply. Python's bare NaN and Infinity become strings.
inline nlohmann::json parse_json(std::string_view text) {
  std::string strict;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (!quoted && (letter == 'N' || letter == 'I' || text.substr(at, 2) == "-I")) {
      const size_t end = std::min(text.find_first_not_of("-NaInfity", at), text.size());
      strict.append("\"").append(text.substr(at, end - at)).append("\"");
      at = end - 1;
      continue;
    }
    strict += letter;
    if (quoted && letter == '\\' && at + 1 < text.size()) strict += text[++at];
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
    if (!quoted && (letter == '[' || letter == '{') && ++depth > kDeepestNesting) {
      return nlohmann::json::value_t::discarded;
    }
  }
  return nlohmann::json::parse(strict, nullptr, false);
}

/// A member of an object, or null.
inline const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

inline std::string text_or(const nlohmann::json& value, const char* otherwise = "") {
  return value.is_string() ? value.get<std::string>() : otherwise;
}

/// A list of lengths; whatever is no whole number becomes -1, which check_shape refuses.
inline Shape shape_from(const nlohmann::json& list) {
  if (!list.is_array()) return {-1};
  Shape shape;
  for (const nlohmann::json& item : list) shape.push_back(item.is_number_integer() ? item.get<int64_t>() : -1);
  return shape;
}

}  // namespace voxelmill
