// How one option converts and judges a value.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

using Numbers = std::vector<double>;

bool is_whole(double number) { return std::abs(number) < 9e18 && number == std::floor(number); }

std::optional<double> as_number(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* text = std::get_if<std::string>(&value)) return parse_number(*text);
  return std::nullopt;
}

std::optional<Value> as_flag(const Value& value) {
  const std::string text = to_text(value);
  if (text == "true" || text == "yes" || text == "on" || text == "1") return true;
  if (text == "false" || text == "no" || text == "off" || text == "0") return false;
  return std::nullopt;
}

std::optional<Value> as_numbers(const Value& value) {
  if (std::holds_alternative<Numbers>(value)) return value;
  if (const auto number = as_number(value)) return Numbers{*number};
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return std::nullopt;
  Numbers numbers;
  for (const std::string& word : split(*text, ",; \t[]()")) {
    const auto number = parse_number(word);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

template <class... Types>
std::optional<Value> if_one_of(const Value& value) {
  return (std::holds_alternative<Types>(value) || ...) ? std::optional(value) : std::nullopt;
}

/// `value` as the option's own kind, if it can be read as that.
std::optional<Value> convert(const Option& option, const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (std::holds_alternative<std::monostate>(value) || (text != nullptr && (*text == "auto" || *text == "none"))) {
    if (option.may_be_none) return Value();
    if (text == nullptr) return std::nullopt;
  }
  const std::optional<double> number = as_number(value);
  switch (option.kind) {
    case OptionKind::kFlag:
      return as_flag(value);
    case OptionKind::kInteger:
      if (std::holds_alternative<int64_t>(value)) return value;
      return number && is_whole(*number) ? std::optional<Value>(static_cast<int64_t>(*number)) : std::nullopt;
    case OptionKind::kNumber:
      return number ? std::optional<Value>(*number) : std::nullopt;
    case OptionKind::kText:
      if (std::holds_alternative<std::vector<double>>(value)) return to_text(value);
      [[fallthrough]];
    case OptionKind::kInputPath:
    case OptionKind::kOutputPath:
      return text != nullptr || number ? std::optional<Value>(to_text(value)) : std::nullopt;
    case OptionKind::kNumbers:
      return as_numbers(value);
    case OptionKind::kImage:
      if (!option.words.empty() && (text != nullptr || number)) return to_text(value);
      return if_one_of<Image>(value);
    case OptionKind::kLazyImage:
      return if_one_of<Image, std::shared_ptr<Stage>>(value);
    case OptionKind::kGeometry:
      return if_one_of<std::string, std::shared_ptr<const Geometry>>(value);
    case OptionKind::kCallback:
      return if_one_of<IterationCallback>(value);
  }
  return std::nullopt;
}

bool in_range(const Option& option, double number) {
  if (std::isnan(number)) return !option.must_be_finite;
  return (std::isfinite(number) || !option.must_be_finite) && (!option.whole_numbers || is_whole(number)) &&
         (option.minimum_excluded ? number > option.minimum : number >= option.minimum) &&
         (option.maximum_excluded ? number < option.maximum : number <= option.maximum);
}

bool meets_rules(const Option& option, const Value& value) {
  const auto listed = [](const auto& list, const auto& item) {
    return list.empty() || std::find(list.begin(), list.end(), item) != list.end();
  };
  if (const auto* text = std::get_if<std::string>(&value)) return listed(option.choices, *text);
  if (const auto* numbers = std::get_if<Numbers>(&value)) {
    return listed(option.lengths, std::ssize(*numbers)) &&
           std::all_of(numbers->begin(), numbers->end(), [&](double number) { return in_range(option, number); });
  }
  const std::optional<double> number = as_number(value);
  return !number || in_range(option, *number);
}

std::string expectation(const Option& option) {
  std::string rules = option.allowed();
  const char* noun = option.whole_numbers ? "whole number" : option.must_be_finite ? "finite number" : "number";
  switch (option.kind) {
    case OptionKind::kFlag:
      return "true or false";
    case OptionKind::kText:
      return rules.empty() ? "text" : rules;
    case OptionKind::kImage:
    case OptionKind::kLazyImage:
      return option.words.empty() ? "an image" : join(option.words, ", ") + ", a number or an image";
    case OptionKind::kInputPath:
    case OptionKind::kOutputPath:
      return "the path of a file";
    case OptionKind::kGeometry:
      return "a ParallelBeam, FanBeam, ConeBeam or VectorBeam, or the path of a geometry file";
    case OptionKind::kCallback:
      return "a function of the iteration and the residual";
    case OptionKind::kNumbers: {
      std::vector<std::string> lengths;
      for (const int length : option.lengths) lengths.push_back(std::to_string(length));
      return fmt::format("{} {}s{}{}", lengths.empty() ? "a list of" : join(lengths, " or "), noun,
                         rules.empty() ? "" : ", each ", rules);
    }
    default:
      return fmt::format("a {}{}{}", noun, rules.empty() ? "" : ", ", rules);
  }
}

[[noreturn]] void refuse(const Option& option, const Value& value) {
  constexpr size_t kLongest = 80;
  std::string shown = to_text(value);
  if (shown.size() > kLongest) shown = shown.substr(0, kLongest) + "...";
  if (std::holds_alternative<std::string>(value)) shown = "'" + shown + "'";
  fail(ErrorCode::kArgument, "{} is {}; it must be {}", option.name, shown, expectation(option));
}

}  // namespace

std::string to_text(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* image = std::get_if<Image>(&value)) return "an image of shape " + to_text(image->data.shape());
  if (std::holds_alternative<std::shared_ptr<Stage>>(value)) return "an image";
  if (std::holds_alternative<std::shared_ptr<const Geometry>>(value)) return "a geometry";
  if (std::holds_alternative<IterationCallback>(value)) return "a function";
  const auto* numbers = std::get_if<Numbers>(&value);
  if (numbers == nullptr) return "none";
  std::vector<std::string> words;
  for (const double number : *numbers) words.push_back(fmt::format("{}", number));
  return words.empty() ? "an empty list" : join(words, ",");
}

Option& Option::at_least(double bound) {
  minimum = bound;
  return *this;
}

Option& Option::above(double bound) {
  minimum_excluded = true;
  return at_least(bound);
}

Option& Option::at_most(double bound) {
  maximum = bound;
  return *this;
}

Option& Option::below(double bound) {
  maximum_excluded = true;
  return at_most(bound);
}

Option& Option::allow_non_finite() {
  must_be_finite = false;
  return *this;
}

Option& Option::length(std::vector<int> allowed) {
  lengths = std::move(allowed);
  return *this;
}

Option& Option::one_of(std::vector<std::string> allowed) {
  choices = std::move(allowed);
  return *this;
}

Option& Option::required() {
  is_required = true;
  return positional();
}

Option& Option::positional() {
  is_positional = true;
  return *this;
}

Option& Option::like_input() {
  is_like_input = true;
  return *this;
}

Option& Option::input_path() {
  kind = OptionKind::kInputPath;
  return *this;
}

Option& Option::output_path() {
  kind = OptionKind::kOutputPath;
  return *this;
}

bool Option::names_input_file(const Value& value) const {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr || text->empty()) return false;
  if (kind == OptionKind::kInputPath || kind == OptionKind::kGeometry) return true;
  const bool takes_image = kind == OptionKind::kImage || kind == OptionKind::kLazyImage;
  return takes_image && !parse_number(*text) && std::ranges::count(words, *text) == 0;
}

void Option::set(const Value& value) const {
  const std::optional<Value> converted = convert(*this, value);
  if (!converted) refuse(*this, value);
  if (!meets_rules(*this, *converted)) refuse(*this, *converted);
  store(*converted);
}

void Option::check() const {
  const Value value = get();
  if (is_required && std::holds_alternative<std::monostate>(value)) {
    fail(ErrorCode::kArgument, "{} is missing; it must be {}", name, expectation(*this));
  }
  if (!meets_rules(*this, value)) refuse(*this, value);
}

std::string Option::allowed() const {
  if (!choices.empty()) return "one of " + join(choices, ", ");
  std::vector<std::string> bounds;
  if (std::isfinite(minimum)) bounds.push_back(fmt::format("{} {}", minimum_excluded ? "above" : "at least", minimum));
  if (std::isfinite(maximum)) bounds.push_back(fmt::format("{} {}", maximum_excluded ? "below" : "at most", maximum));
  return join(bounds, " and ");
}

}  // namespace voxelmill
