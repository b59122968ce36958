#include "voxelmill/core/options.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

using Numbers = std::vector<double>;

bool is_none(const Value& value) { return std::holds_alternative<std::monostate>(value); }

template <class Field, class Stored>
Field narrow(const std::string& name, const Stored& value) {
  if constexpr (std::is_same_v<Field, int>) {
    require(value == static_cast<int>(value), "{} is {}, which is too large", name, value);
  }
  return static_cast<Field>(value);
}

}  // namespace

Option& OptionList::append(std::string name, OptionKind kind, std::string help) {
  Option& option = options_.emplace_back();
  option.name = std::move(name);
  option.kind = kind;
  option.help = std::move(help);
  option.whole_numbers = kind == OptionKind::kInteger;
  return option;
}

template <class Stored, class Field>
Option& OptionList::add_plain(std::string name, OptionKind kind, Field& field, std::string help) {
  Option& option = append(std::move(name), kind, std::move(help));
  option.get = [&field] { return Value(static_cast<Stored>(field)); };
  option.store = [&](const Value& value) { field = narrow<Field>(option.name, std::get<Stored>(value)); };
  return option;
}

template <class Stored, class Field>
Option& OptionList::add_optional(std::string name, OptionKind kind, std::optional<Field>& field, std::string help) {
  Option& option = append(std::move(name), kind, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field ? Value(static_cast<Stored>(*field)) : Value(); };
  option.store = [&](const Value& value) {
    field = is_none(value) ? std::optional<Field>() : narrow<Field>(option.name, std::get<Stored>(value));
  };
  return option;
}

Option& OptionList::add(std::string name, bool& field, std::string help) {
  return add_plain<bool>(std::move(name), OptionKind::kFlag, field, std::move(help));
}
Option& OptionList::add(std::string name, int& field, std::string help) {
  return add_plain<int64_t>(std::move(name), OptionKind::kInteger, field, std::move(help));
}
Option& OptionList::add(std::string name, int64_t& field, std::string help) {
  return add_plain<int64_t>(std::move(name), OptionKind::kInteger, field, std::move(help));
}
Option& OptionList::add(std::string name, double& field, std::string help) {
  return add_plain<double>(std::move(name), OptionKind::kNumber, field, std::move(help));
}
Option& OptionList::add(std::string name, std::string& field, std::string help) {
  return add_plain<std::string>(std::move(name), OptionKind::kText, field, std::move(help));
}
Option& OptionList::add(std::string name, std::optional<bool>& field, std::string help) {
  return add_optional<bool>(std::move(name), OptionKind::kFlag, field, std::move(help));
}
Option& OptionList::add(std::string name, std::optional<int>& field, std::string help) {
  return add_optional<int64_t>(std::move(name), OptionKind::kInteger, field, std::move(help));
}
Option& OptionList::add(std::string name, std::optional<int64_t>& field, std::string help) {
  return add_optional<int64_t>(std::move(name), OptionKind::kInteger, field, std::move(help));
}
Option& OptionList::add(std::string name, std::optional<double>& field, std::string help) {
  return add_optional<double>(std::move(name), OptionKind::kNumber, field, std::move(help));
}

Option& OptionList::add(std::string name, std::optional<DType>& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kText, std::move(help));
  option.may_be_none = true;
  option.choices.resize(static_cast<size_t>(DType::kF64) + 1);
  for (size_t type = 0; type < option.choices.size(); ++type) option.choices[type] = name_of(static_cast<DType>(type));
  option.get = [&field] { return field ? Value(std::string(name_of(*field))) : Value(); };
  option.store = [&field](const Value& value) {
    field = is_none(value) ? std::optional<DType>() : parse_dtype(std::get<std::string>(value));
  };
  return option;
}

Option& OptionList::add(std::string name, Numbers& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kNumbers, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field.empty() ? Value() : Value(field); };
  option.store = [&field](const Value& value) { field = is_none(value) ? Numbers() : std::get<Numbers>(value); };
  return option;
}

Option& OptionList::add(std::string name, Shape& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kNumbers, std::move(help));
  option.may_be_none = option.whole_numbers = true;
  option.get = [&field] { return field.empty() ? Value() : Value(Numbers(field.begin(), field.end())); };
  option.store = [&field](const Value& value) {
    field.clear();
    if (!is_none(value)) field.assign(std::get<Numbers>(value).begin(), std::get<Numbers>(value).end());
  };
  return option;
}

Option& OptionList::add(std::string name, Image& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kImage, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field.data ? Value(field) : Value(); };
  option.store = [&field](const Value& value) { field = is_none(value) ? Image() : std::get<Image>(value); };
  return option;
}

Option& OptionList::add(std::string name, LazyImage& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kLazyImage, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field.stage ? Value(field.stage) : field ? Value(field.image) : Value(); };
  option.store = [&field](const Value& value) {
    field = {};
    if (const auto* image = std::get_if<Image>(&value)) field.image = *image;
    if (const auto* stage = std::get_if<std::shared_ptr<Stage>>(&value)) field.stage = *stage;
  };
  return option;
}

Option& OptionList::add(std::string name, std::string& word, Image& image, std::vector<std::string> words,
                        std::string help) {
  Option& option = append(std::move(name), OptionKind::kImage, std::move(help));
  option.words = std::move(words);
  option.get = [&word] { return Value(word); };
  option.store = [&word, &image](const Value& value) {
    if (const auto* given = std::get_if<Image>(&value)) image = *given;
    if (const auto* text = std::get_if<std::string>(&value)) word = *text;
  };
  return option;
}

Option& OptionList::add(std::string name, GeometrySource& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kGeometry, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field.given ? Value(field.given) : field.path.empty() ? Value() : Value(field.path); };
  option.store = [&field](const Value& value) {
    field = {};
    if (const auto* path = std::get_if<std::string>(&value)) field.path = *path;
    if (const auto* given = std::get_if<std::shared_ptr<const Geometry>>(&value)) field.given = *given;
  };
  return option;
}

Option& OptionList::add(std::string name, IterationCallback& field, std::string help) {
  Option& option = append(std::move(name), OptionKind::kCallback, std::move(help));
  option.may_be_none = true;
  option.get = [&field] { return field ? Value(field) : Value(); };
  option.store = [&field](const Value& value) {
    field = is_none(value) ? IterationCallback() : std::get<IterationCallback>(value);
  };
  return option;
}

Option& OptionList::add_like(const Option& model, Value& field) {
  Option& option = options_.emplace_back(model);
  option.may_be_none = true;
  option.is_required = option.is_positional = false;
  option.get = [&field] { return field; };
  option.store = [&field](const Value& value) { field = value; };
  return option;
}

Option& OptionList::add_fixed(std::string name, double* numbers, int count, std::string help) {
  Option& option = append(std::move(name), OptionKind::kNumbers, std::move(help));
  option.get = [=] { return Value(Numbers(numbers, numbers + count)); };
  option.store = [=](const Value& value) { std::copy_n(std::get<Numbers>(value).begin(), count, numbers); };
  return option.length({count});
}

Option& OptionList::add_choice(std::string name, std::function<int()> get, std::function<void(int)> set,
                               std::vector<std::string> names, std::string help) {
  Option& option = append(std::move(name), OptionKind::kText, std::move(help));
  const auto& choices = option.one_of(std::move(names)).choices;
  option.get = [&choices, get = std::move(get)] {
    const int index = get();
    return Value(index >= 0 && index < std::ssize(choices) ? choices[index] : std::to_string(index));
  };
  option.store = [&choices, set = std::move(set)](const Value& value) {
    set(static_cast<int>(std::find(choices.begin(), choices.end(), std::get<std::string>(value)) - choices.begin()));
  };
  return option;
}

const Option& OptionList::find(std::string_view name) const {
  for (const Option& option : options_) {
    if (option.name == name) return option;
  }
  std::vector<std::string> names;
  for (const Option& option : options_) names.push_back(option.name);
  require(!names.empty(), "there is no option '{}'; this operation takes none", name);
  fail(ErrorCode::kArgument, "there is no option '{}'; the nearest is '{}'", name, nearest_name(name, names));
}

void OptionList::check() const {
  for (const Option& option : options_) option.check();
}

}  // namespace voxelmill
