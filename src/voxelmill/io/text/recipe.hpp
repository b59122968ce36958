#pragma once
// The text of a recipe. What its names mean is the Pipeline's business.

#include "voxelmill/core/options.hpp"

namespace voxelmill {

struct Recipe {
  struct Entry {
    std::string key;
    Value value;
    int line;
  };
  struct Step {
    Entry operation;
    std::vector<Entry> options;
  };
  std::vector<Entry> input;
  std::vector<Entry> output;
  std::vector<Step> steps;
};

/// Reads TOML with `version = 1`, the tables [input] and [output], and a [[step]] with an `op` for each operation.
/// Errors start with `name` and the line.
Recipe parse_recipe(std::string_view text, const std::string& name);
/// Reads TOML of plain keys and values, such as a geometry, by the same rules. `version` is checked and left out.
std::vector<Recipe::Entry> parse_settings(std::string_view text, const std::string& name);

}  // namespace voxelmill
