#include "voxelmill/io/name_numbers.hpp"

#include <algorithm>
#include <set>

#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

struct WrittenNumber {
  std::string before;  ///< Without the sign.
  char sign = 0;
  std::string whole, fraction;
};

struct WrittenName {
  std::vector<WrittenNumber> numbers;
  std::string rest;
};

WrittenName take_apart(const std::string& name, bool has_decimals) {
  constexpr const char* kFigures = "0123456789";
  WrittenName parts;
  size_t at = 0;
  for (size_t start = name.find_first_of(kFigures); start != std::string::npos;
       start = name.find_first_of(kFigures, at)) {
    WrittenNumber& number = parts.numbers.emplace_back(WrittenNumber{name.substr(at, start - at)});
    if (number.before.ends_with('-') || number.before.ends_with('+'))
      number.sign = number.before.back(), number.before.pop_back();
    at = std::min(name.find_first_not_of(kFigures, start), name.size());
    number.whole = name.substr(start, at - start);
    // A date such as 2024.01.05 has two points.
    const std::vector<std::string> dotted =
        split(name.substr(start, name.find_first_not_of("0123456789.", start) - start), ".");
    if (has_decimals && dotted.size() == 2 && number.before != "." &&
        name.compare(at + 1, dotted[1].size(), dotted[1]) == 0) {
      number.fraction = dotted[1];
      at += 1 + number.fraction.size();
    }
  }
  parts.rest = name.substr(at);
  return parts;
}

/// Whether some fractions count, as in 1.9 and 1.10.
bool counts_after_a_point(const std::vector<WrittenName>& names) {
  for (size_t index = 0; index < names[0].numbers.size(); ++index) {
    std::set<size_t> lengths;
    bool has_padding = false;
    for (const WrittenName& name : names) {
      const std::string fraction = index < name.numbers.size() ? name.numbers[index].fraction : "";
      if (!fraction.empty()) lengths.insert(fraction.size());
      has_padding |= fraction.size() > 1 && fraction.ends_with('0');
    }
    if (lengths.size() > 1 && has_padding) return true;
  }
  return false;
}

}  // namespace

std::vector<NameField> fields_of_names(const std::vector<std::string>& names) {
  std::vector<WrittenName> parts;
  for (const bool has_decimals : {true, false}) {
    parts.clear();
    for (const std::string& name : names) parts.push_back(take_apart(lower_case(name), has_decimals));
    if (!counts_after_a_point(parts)) break;
  }
  const std::vector<WrittenNumber>& first = parts[0].numbers;
  for (const WrittenName& name : parts) {
    if (!std::ranges::equal(name.numbers, first, {}, &WrittenNumber::before, &WrittenNumber::before)) return {};
  }
  std::vector<NameField> fields;
  for (size_t index = 0; index < first.size(); ++index) {
    NameField& field = fields.emplace_back(
        NameField{first[index].before, index + 1 < first.size() ? first[index + 1].before : parts[0].rest});
    const bool all_have_dashes =
        std::ranges::all_of(parts, [&](const WrittenName& name) { return name.numbers[index].sign == '-'; });
    const bool is_signed = !all_have_dashes || field.before.ends_with('_') || field.before.ends_with('=') ||
                           (index == 0 && field.before.empty());
    for (const WrittenName& name : parts) {
      const WrittenNumber& number = name.numbers[index];
      const double size = parse_number(number.whole + "." + number.fraction + "0").value_or(0);
      field.values.push_back(is_signed && number.sign == '-' ? -size : size);
    }
  }
  return fields;
}

}  // namespace voxelmill
