#include "voxelmill/catalog/catalog.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {

void Context::finish() {
  for (const auto& action : afterwards) action();
}

StagePtr Operation::build_from_file(const ReadOptions& reading, Context& context) {
  return build(open(context.input_path, reading), context);
}

void Operation::set(std::string_view name, const Value& value) const {
  const Option& option = list_.find(name);
  const auto* path = std::get_if<std::string>(&value);
  if (option.kind != OptionKind::kImage) return option.set(value);
  // A number stands for an image of that value everywhere.
  if (const std::optional<double> number = parse_number(to_text(value))) {
    const Array scalar = Array::empty(DType::kF64, {});
    *scalar.data<double>() = *number;
    return option.set(Image(scalar));
  }
  option.set(path != nullptr ? read(*path, {}, {.device = "cpu"}) : value);
}

std::string Operation::settings() const {
  std::vector<std::string> words;
  for (const Option& option : list_.all()) {
    const std::string text = to_text(option.get());
    if (text != "none" && !text.empty()) words.push_back(option.name + "=" + text);
  }
  return join(words, " ");
}

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> entries = [] {
    std::vector<CatalogEntry> all;
    for (const auto subject : {
             align_entries,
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
