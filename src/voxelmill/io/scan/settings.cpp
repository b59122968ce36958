#include "voxelmill/io/scan/settings.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill::scan_file {

Settings::Settings(const std::string& text, std::string path, std::string section)
    : path_(std::move(path)), section_(std::move(section)) {
  const std::string heading = "[" + lower_case(section_) + "]";
  bool is_within = false;
  for (const std::string& untrimmed : split(text, "\n")) {
    const std::string_view line = trim(untrimmed);
    if (line.starts_with('[')) is_within = lower_case(line) == heading;
    const size_t equals = line.find('=');
    if (is_within && equals != std::string::npos)
      values_[lower_case(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
  }
}

std::string Settings::text(const std::string& key, const std::string& usual) const {
  const auto found = values_.find(lower_case(key));
  return found == values_.end() ? usual : found->second;
}

std::optional<double> Settings::find(const std::string& key) const {
  std::string value = text(key);
  if (value.empty()) return std::nullopt;
  // A scanner writes numbers as its computer's language does.
  std::ranges::replace(value, ',', '.');
  const std::optional<double> number = parse_number(value);
  if (!number || !std::isfinite(*number)) refuse(key, "a number");
  return number;
}

double Settings::number(const std::string& key) const {
  const std::optional<double> found = find(key);
  if (!found) fail(ErrorCode::kFormat, "{} lacks the key '{}' under [{}]", path_, key, section_);
  return *found;
}

double Settings::positive(const std::string& key) const {
  if (number(key) <= 0) refuse(key, "above 0");
  return number(key);
}

int64_t Settings::count(const std::string& key) const {
  const double value = positive(key);
  if (value != std::floor(value) || value > 1e7) refuse(key, "a whole number up to ten million");
  return static_cast<int64_t>(value);
}

void Settings::refuse(const std::string& key, const char* wanted) const {
  fail(ErrorCode::kFormat, "{} has {}={}; it must be {}", path_, key, printable(text(key).substr(0, 40)), wanted);
}

}  // namespace voxelmill::scan_file
