#include "voxelmill/io/text/recipe.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

constexpr int kVersion = 1;
constexpr size_t kLargestRecipe = 1 << 22;
constexpr int kMostDotsInKey = 32;

class Reader {
 public:
  explicit Reader(const std::string& name) : name_(name) {}

  [[noreturn]] void refuse(size_t line, const std::string& finding) const {
    fail(ErrorCode::kArgument, "{}, line {}: {}", name_, line, finding);
  }

  std::vector<Recipe::Entry> entries(const toml::node& node, std::string_view heading) const {
    if (!node.is_table()) refuse(node.source().begin.line, fmt::format("this must be a table, under {}", heading));
    std::vector<Recipe::Entry> list;
    for (const auto& [key, value] : *node.as_table()) {
      std::string name(key.str());
      std::replace(name.begin(), name.end(), '-', '_');
      list.push_back({name, value_of(value, name), static_cast<int>(key.source().begin.line)});
    }
    std::stable_sort(list.begin(), list.end(), [](const auto& a, const auto& b) { return a.line < b.line; });
    return list;
  }

  Recipe::Step step(const toml::node& node) const {
    std::vector<Recipe::Entry> options = entries(node, "[[step]]");
    const auto op = std::find_if(options.begin(), options.end(), [](const auto& entry) { return entry.key == "op"; });
    if (op == options.end() || !std::holds_alternative<std::string>(op->value)) {
      refuse(node.source().begin.line, "this step names no operation; add a line such as op = \"gaussian\"");
    }
    const Recipe::Entry operation = *op;
    options.erase(op);
    return {operation, options};
  }

 private:
  /// A matrix comes row by row.
  bool flatten(const toml::node& node, std::vector<double>& numbers) const {
    if (node.is_number())
      numbers.push_back(node.is_integer() ? static_cast<double>(node.as_integer()->get())
                                          : node.as_floating_point()->get());
    return node.is_number() ||
           (node.is_array() && std::all_of(node.as_array()->begin(), node.as_array()->end(),
                                           [&](const toml::node& item) { return flatten(item, numbers); }));
  }

  Value value_of(const toml::node& node, const std::string& key) const {
    if (node.is_boolean()) return node.as_boolean()->get();
    if (node.is_integer()) return node.as_integer()->get();
    if (node.is_floating_point()) return node.as_floating_point()->get();
    if (node.is_string() && node.as_string()->get().find('\0') == std::string::npos) return node.as_string()->get();
    std::vector<double> numbers;
    if (!flatten(node, numbers))
      refuse(node.source().begin.line, key + " must be a number, a text, true, false or a list of numbers");
    return numbers;
  }

  const std::string& name_;
};

/// What the parser's own words would not make clear.
std::string hint_for(std::string_view line) {
  if (line.find("“") != std::string::npos || line.find("‘") != std::string::npos) return "; use straight quotes";
  if (line.find("\u00a0") != std::string::npos) return "; replace the no-break space by a plain one";
  if (line.find('\\') != std::string::npos) return "; put a Windows path in 'single quotes'";
  const size_t comma = line.find(',');
  const bool decimal = comma != std::string::npos && line.find_first_of("0123456789", comma) == comma + 1;
  return decimal && line.find('[') == std::string::npos ? "; write a decimal point, or a list in [brackets]" : "";
}

/// TOML is UTF-8 throughout, but a comment in another encoding does no harm.
std::string_view without_comment(std::string_view line) {
  const size_t hash = line.rfind('#');
  return hash == std::string_view::npos || line.find_first_of("\"'", hash) != std::string_view::npos
             ? line
             : line.substr(0, hash);
}

toml::table parse_document(std::string_view text, const std::string& name) {
  const Reader reader(name);
  require(text.size() <= kLargestRecipe, "{} is too large for a recipe; the recipe comes before IN and OUT", name);
  std::vector<std::string> lines;
  for (size_t at = 0; at <= text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    at += line.size() + 1;
    lines.emplace_back(trim(line).starts_with('#') ? "" : without_comment(line));
    // The parser goes one call deeper for each dot of a key.
    const std::string_view keys =
        line.substr(0, line.find('=') == std::string_view::npos && !trim(line).starts_with('[') ? 0 : line.rfind('='));
    if (!trim(line).starts_with('#') && std::count(keys.begin(), keys.end(), '.') > kMostDotsInKey &&
        keys.find(',') == std::string_view::npos) {
      reader.refuse(lines.size(), "this key nests too deeply");
    }
  }
  toml::table document;
  try {
    document = toml::parse(join(lines, "\n"));
  } catch (const toml::parse_error& error) {
    const size_t line = std::clamp<size_t>(error.source().begin.line, 1, lines.size());
    reader.refuse(line, std::string(error.description()) + hint_for(lines[line - 1]));
  }

  if (const toml::node* version = document.get("version"); version != nullptr && version->value<int>() != kVersion) {
    reader.refuse(version->source().begin.line,
                  fmt::format("this release reads files of version {}, written as a bare number", kVersion));
  }
  return document;
}

}  // namespace

std::vector<Recipe::Entry> parse_settings(std::string_view text, const std::string& name) {
  std::vector<Recipe::Entry> entries = Reader(name).entries(parse_document(text, name), "no heading");
  std::erase_if(entries, [](const Recipe::Entry& entry) { return entry.key == "version"; });
  return entries;
}

Recipe parse_recipe(std::string_view text, const std::string& name) {
  const Reader reader(name);
  const toml::table document = parse_document(text, name);
  Recipe recipe;
  for (const auto& [key, node] : document) {
    if (key == "input") {
      recipe.input = reader.entries(node, "[input]");
    } else if (key == "output") {
      recipe.output = reader.entries(node, "[output]");
    } else if (key == "step") {
      if (!node.is_array())
        reader.refuse(key.source().begin.line, "each step starts with [[step]], in double brackets");
      require(node.as_array()->size() <= kMostSteps, "{} has {} steps; the limit is {}", name, node.as_array()->size(),
              kMostSteps);
      for (const toml::node& step : *node.as_array()) recipe.steps.push_back(reader.step(step));
    } else if (key != "version") {
      reader.refuse(key.source().begin.line,
                    fmt::format("there is no '{}' in a recipe; the nearest is '{}'", key.str(),
                                nearest_name(key.str(), {"step", "input", "output", "version"})));
    }
  }
  require(!recipe.steps.empty(), "{} has no steps; start each with [[step]] and a line such as op = \"gaussian\"",
          name);
  return recipe;
}

}  // namespace voxelmill
