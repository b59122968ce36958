#include "voxelmill/cli/command.hpp"

#include <algorithm>

namespace voxelmill::cli {

bool FlagGroup::shows(const Option& option) const {
  return option.kind != OptionKind::kCallback && std::ranges::count(hidden, option.name) == 0;
}

std::string hyphenated(std::string name) {
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

bool has_negation(const Option& option) { return option.kind == OptionKind::kFlag && to_text(option.get()) != "false"; }

}  // namespace voxelmill::cli
